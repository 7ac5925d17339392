"""What a search's trials say of its front, its progress and its knowledge sources."""

import numpy as np
import pandas as pd


def trained(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials with a loss of their own, which leaves out failures and repeats."""
    return trials[trials.loss.notna() & (trials.trained_as == trials.number)]


def _lowest_before(losses: pd.Series) -> pd.Series:
    return losses.cummin().shift(fill_value=np.inf)


def front(trials: pd.DataFrame) -> pd.DataFrame:
    """The trials that no other beats in both loss and size, with the smallest first."""
    ordered = trained(trials).sort_values(["size", "loss"])
    return ordered[ordered.loss < _lowest_before(ordered.loss)]


def _records(trials: pd.DataFrame) -> pd.DataFrame:
    """Each generation's best that beat all before it, with its `gain` over them."""
    ordered = trained(trials).sort_values(["generation", "loss", "size"])
    leaders = ordered.drop_duplicates("generation")
    gain = _lowest_before(leaders.loss) - leaders.loss
    return leaders.assign(gain=gain)[gain > 0]


def progress(trials: pd.DataFrame) -> pd.DataFrame:
    """A row for each `generation`, counted from 1.

    It has the `median_loss` and `median_size`, the `best_loss` and `best_size` so far,
    and the `trainings` so far.
    """
    figures = ["loss", "size"]
    medians = trials.dropna(subset="loss").groupby("generation")[figures].median()
    bests = _records(trials).set_index("generation")[figures]
    table = medians.add_prefix("median_").join(bests.add_prefix("best_")).ffill()
    trainings = trained(trials).groupby("generation").size()
    table["trainings"] = trainings.reindex(table.index, fill_value=0).cumsum()
    table.index += 1
    return table.reset_index()


def ancestry(trials: pd.DataFrame, candidate: int) -> list[int]:
    """A candidate, its parent, and so on back to the first generation."""
    parents = trials.set_index("number").donor.dropna().to_dict()
    line = [candidate]
    while line[-1] in parents:
        line.append(int(parents.pop(line[-1])))
    return line


def contributions(trials: pd.DataFrame, winner: int) -> pd.DataFrame:
    """What each `source` achieved. No source made the first generation."""
    records = _records(trials).set_index("number")
    bred = trials[trials.generation > 0]
    parent_loss = bred.donor.map(trials.set_index("number").loss).astype(float)
    was_trained = bred.number.isin(trained(trials).number)
    gain = bred.number.map(records.gain).replace(np.inf, 0).fillna(0)
    credits = {
        "candidates": 1,
        "better": was_trained & (bred.loss < parent_loss),
        "records": bred.number.isin(records.index),
        "gain": gain / (gain.sum() or np.nan),
        "front": bred.number.isin(front(trials).number),
        "ancestry": bred.number.isin(ancestry(trials, winner)),
    }
    totals = pd.DataFrame(credits).groupby(bred.source).sum(min_count=1)
    return totals.assign(better=totals.better / totals.candidates).reset_index()


def shares(trials: pd.DataFrame, most_points: int) -> pd.DataFrame:
    """Each source's share of each generation, with a column for each source.

    In a search of more than `most_points` generations, a row is the mean of several.
    """
    bred = trials[trials.generation > 0]
    table = pd.crosstab(bred.generation + 1, bred.source, normalize="index")
    points = np.arange(len(table)) * min(most_points, len(table)) // len(table)
    return table.reset_index().groupby(points).mean().set_index("generation")
