"""The page of a comparison."""

import pandas as pd

from catneuro.report.compare import pictures
from catneuro.report.compare.measures import (
    COMPETITIVE,
    COOPERATIVE,
    PROPERTIES,
    STRONG,
    WEAK,
    Study,
    summary,
)
from catneuro.report.compare.verdicts import LEVEL, evidence, tests, verdicts
from catneuro.report.fights import higher_action_count, relative_distribution
from catneuro.report.page import Page

_TEST = {
    "estimate": ("Estimate", "+.3g"),
    "low": ("From", "+.3g"),
    "high": ("To", "+.3g"),
    "effect_size": ("Cohen's d", "+.2f"),
    "p": ("p", ".2g"),
    "adjusted_p": ("Adjusted p", ".2g"),
}
_PLAY = {
    "hits_landed": ("Hits landed", ".1f"),
    "hits_taken": ("Hits taken", ".1f"),
    "relative_score": ("Relative score", "+.0f"),
    "combo_hits": ("Hits in combos", ".1f"),
    "combo_variety": ("Variety of combos", ".1f"),
    "action_variety": ("Variety of actions", ".1f"),
}


def _share(share: float) -> str:
    return "never" if pd.isna(share) else f"{share:.0%}"


def _performance(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("Loss by trainings")
    page.paragraph(
        "A training is a candidate that was trained, whether or not it finished its"
        " race; a repeat costs nothing and does not count. Each search chooses on the"
        " validation rows, which flatters the loss there. The test loss is the same"
        " network's on rows that nothing chose on."
    )
    caption = (
        "The best so far, as a mean over the searches, with its 95% interval from five"
        " runs up. A curve that passes below the crossing of the dotted lines has"
        " matched random search in half the trainings."
    )
    page.figure(pictures.curves(study), caption)
    shares = results[["share", "share_low", "share_high", "test_share"]].map(_share)
    intervals = (
        shares.share_low + " to " + shares.share_high
        if study.plan["runs"] > 1
        else None
    )
    columns = {
        "arm": ("Search", ""),
        "loss": ("Validation loss", ".4g"),
        "loss_margin": ("± (95%)", ".2g"),
        "test_loss": ("Test loss", ".4g"),
        "test_loss_margin": ("± (95%) ", ".2g"),
        "share": ("Share to match", ""),
        "interval": ("95% interval", ""),
        "test_share": ("On test rows", ""),
    }
    caption = (
        "The winners' means, and the share of the trainings from which they stay as low"
        " as random search's end."
    )
    page.columns(results.assign(**shares, interval=intervals), columns, caption)
    columns = {
        "arm": ("Search", ""),
        "trainings": ("Trainings", ",.0f"),
        "generations": ("Generations", ".1f"),
        "rows_trained": ("Rows trained", ",.0f"),
        "cpu_s": ("CPU-seconds", ".1f"),
    }
    page.columns(
        results,
        columns,
        "The mean cost of a search. Equal trainings take longer where networks are"
        " larger.",
    )


def _hypotheses(page: Page, study: Study) -> None:
    page.heading("Hypotheses")
    tested = evidence(study)
    if tested.empty:
        page.paragraph(
            f"They need both {COOPERATIVE} and {COMPETITIVE} among the distributions."
        )
        return
    page.paragraph(
        f"Estimates are {COOPERATIVE} less {COMPETITIVE}, or correlations, with 95%"
        " intervals. A hypothesis is supported if all its tests go its way with an"
        f" adjusted p below {LEVEL}. To be not supported is not to be refuted: the"
        " interval shows how large an effect could have been missed. All searches are"
        " equally long, so 9-2 and 9-3 go by the generation in which the best models"
        " were found."
        + " 9-1 and 9-5 are about play, and need a fighter."
        * ("play" not in study.tables)
    )
    for variant, rows in tested.groupby("variant", sort=False):
        if tested.variant.nunique() > 1:
            page.heading(
                f"The variant {variant}" if variant else "The config itself", level=3
            )
        brood = next(arm for arm in study.plan["arms"] if arm["variant"] == variant)[
            "settings"
        ]["search"]["brood"]
        page.paragraph(
            f"These searches trained the most promising of every {brood} offspring,"
            " which the dissertation's did not."
            if brood > 1
            else "These searches trained every offspring, as the dissertation's did."
        )
        headings = {
            "hypothesis": "Hypothesis",
            "claim": "Claim",
            "published": "Waris",
            "verdict": "Here",
        }
        page.columns(
            verdicts(rows), {name: (heading, "") for name, heading in headings.items()}
        )
        page.columns(
            rows, {"hypothesis": ("Hypothesis", ""), "measure": ("Measure", "")} | _TEST
        )


def _properties(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("Model properties")
    caption = (
        "Table 9-5's properties of the best models that each search kept. Those of one"
        " search are close relatives."
    )
    page.figure(pictures.densities(study), caption)
    columns = {
        name: (label, ",.0f" if name == "weights" else ".1f")
        for name, label in [*PROPERTIES.items()][1:]
    }
    page.columns(
        results, {"arm": ("Search", "")} | columns, "Means of the same models."
    )
    page.figure(
        pictures.growth(study),
        "Hypothesis 9-3. A dot is the mean of one search's models.",
    )


def _play(page: Page, study: Study) -> None:
    page.heading("Play")
    page.paragraph(
        f"Each winner, as the search left it, played {study.plan['rounds']} simulated"
        f" rounds against {WEAK} and as many against {STRONG}. They stand for the"
        " dissertation's Jerry Mizuno and Thunder. A variety is the number of equally"
        " common classes that would be as varied. Combos overlap, and a hit counts for"
        " each."
    )
    for opponent, rows in study.tables["play"].groupby("opponent", sort=False):
        page.heading(f"Against {opponent}", level=3)
        actions = study.tables["actions"][study.tables["actions"].opponent == opponent]
        counts = [
            actions[actions.arm == arm].groupby(["kind", "action"])["count"].sum()
            for arm in study.arms
        ]
        means = rows.groupby("arm", sort=False)[list(_PLAY)].mean().reset_index()
        pairs = [
            higher_action_count(relative_distribution(each, counts[0]))
            for each in counts[1:]
        ]
        means["higher"] = [None, *(f"{ours} to {theirs}" for ours, theirs in pairs)]
        caption = (
            "Means a round. The last column counts the actions played more often, and"
            f" less, than by {study.arms[0]}."
        )
        page.columns(
            means,
            {"arm": ("Search", "")} | _PLAY | {"higher": ("Higher-action count", "")},
            caption,
        )


def _tests(page: Page, study: Study) -> None:
    page.heading("Tests")
    page.paragraph(
        f"Estimates are {study.arms[0]} less the other, with 95% intervals. The search"
        " is the unit. Searches with one seed share their sample of rows and their"
        " first generation, so the t-tests are paired, and two-sided. Each table's"
        " p-values are adjusted together by Holm's method."
    )
    for family, rows in tests(study).groupby("family", sort=False):
        caption = (
            "The winners' losses."
            if family == "losses"
            else "The mean properties of each search's best models."
        )
        page.columns(
            rows,
            {"measure": ("Measure", ""), "against": ("Against", "")} | _TEST,
            caption,
        )


def comparison_page(study: Study) -> str:
    plan = study.plan
    results = summary(study)
    first = results.iloc[0]
    inherited = plan["arms"][0]["settings"]["training"]["inheritance"]
    subtitle = (
        f"{plan['runs']} runs of each, at {plan['trainings']:,} trainings,"
        f" with{'out' * (not inherited)} inheritance"
    )
    page = Page(f"Searches on {plan['title']}", subtitle)
    page.facts(
        {
            "Lowest mean validation loss": results.arm[results.loss.idxmin()],
            "Lowest mean test loss": results.arm[results.test_loss.idxmin()],
            f"Share of the trainings in which {first.arm} matches random search": _share(
                first.share
            ),
        }
    )
    _performance(page, study, results)
    _hypotheses(page, study)
    _properties(page, study, results)
    if "play" in study.tables:
        _play(page, study)
    if plan["runs"] > 1:
        _tests(page, study)
    return page.html()
