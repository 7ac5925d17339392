"""What the trials of a search say of its front, its progress and its knowledge sources."""

import numpy as np
import pandas as pd


def trained(trials: pd.DataFrame) -> pd.DataFrame:
    """Those with a loss of their own: no failures, and no repeats of an earlier
    candidate.
    """
    return trials[trials.loss.notna() & (trials.trained_as == trials.number)]


def front(trials: pd.DataFrame) -> pd.DataFrame:
    """Those that no other beats in both loss and size, the smallest first."""
    ordered = trained(trials).sort_values(["size", "loss"])
    return ordered[ordered.loss < ordered.loss.cummin().shift(fill_value=np.inf)]


def progress(trials: pd.DataFrame) -> pd.DataFrame:
    """By generation, counted from 1: medians, the loss and size of the best so far, and
    the `trainings` so far.
    """
    sound = trials[trials.loss.notna()]
    medians = (
        sound.groupby("generation")[["loss", "size"]].median().add_prefix("median_")
    )
    bests = (
        _records(trials).set_index("generation")[["loss", "size"]].add_prefix("best_")
    )
    counts = (
        trained(trials)
        .groupby("generation")
        .size()
        .reindex(medians.index, fill_value=0)
    )
    return (
        medians.join(bests)
        .ffill()
        .assign(trainings=counts.cumsum())
        .rename(lambda at: at + 1)
        .reset_index()
    )


def _records(trials: pd.DataFrame) -> pd.DataFrame:
    """Each generation's best, where that beat all before it, and its `gain` over them."""
    leaders = (
        trained(trials)
        .sort_values(["generation", "loss", "size"])
        .drop_duplicates("generation")
    )
    gain = leaders.loss.cummin().shift(fill_value=np.inf) - leaders.loss
    return leaders.assign(gain=gain)[gain > 0]


def ancestry(trials: pd.DataFrame, candidate: int) -> list[int]:
    """A candidate, its parent, and so on back to the first generation."""
    parents = trials.set_index("number").donor.dropna().to_dict()
    line = [candidate]
    while line[-1] in parents:
        line.append(int(parents.pop(line[-1])))
    return line


def contributions(trials: pd.DataFrame, winner: int) -> pd.DataFrame:
    """For each `source`. The first generation was made by none, and is left out."""
    records = _records(trials)
    bred = trials[trials.generation > 0]
    parent_loss = bred.donor.map(trials.set_index("number").loss).astype(float)
    gain = (
        bred.number.map(records.set_index("number").gain).replace(np.inf, 0).fillna(0)
    )
    credits = {
        "candidates": 1,
        "better": bred.number.isin(trained(trials).number) & (bred.loss < parent_loss),
        "records": bred.number.isin(records.number),
        "gain": gain / (gain.sum() or np.nan),
        "front": bred.number.isin(front(trials).number),
        "ancestry": bred.number.isin(ancestry(trials, winner)),
    }
    totals = pd.DataFrame(credits).groupby(bred.source, sort=True).sum(min_count=1)
    return totals.assign(better=totals.better / totals.candidates).reset_index()


def shares(trials: pd.DataFrame, most_points: int) -> pd.DataFrame:
    """The share of each source, a column, by generation.

    In a long search, each row is the mean of several.
    """
    bred = trials[trials.generation > 0]
    by_generation = pd.crosstab(
        bred.generation + 1, bred.source, normalize="index"
    ).reset_index()
    spans = (
        np.arange(len(by_generation))
        * most_points
        // max(len(by_generation), most_points)
    )
    return (
        by_generation.groupby(
            spans if len(spans) > most_points else by_generation.index
        )
        .mean()
        .set_index("generation")
    )
