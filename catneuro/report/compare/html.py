"""The page of a comparison."""

import pandas as pd

from catneuro.assessment.text import number
from catneuro.report.compare import pictures, text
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
from catneuro.report.page import Noted, Page

# Each maps a table's columns to their headings and formats.
_ARM = {"arm": ("Method", "")}
_FINDING = {
    "estimate": ("Estimate", "+.3g"),
    "low": ("From", "+.3g"),
    "high": ("To", "+.3g"),
    "effect_size": ("Cohen's d", "+.2f"),
    "p": ("p", ".2g"),
    "adjusted_p": ("Adjusted p", ".2g"),
}
_COST = {
    "generations": ("Generations", ".1f"),
    "rows_trained": ("Rows trained", ",.0f"),
    "cpu_s": ("CPU-seconds", ".1f"),
}
_PLAY = {
    "hits_landed": ("Hits landed", ".1f"),
    "hits_taken": ("Hits taken", ".1f"),
    "relative_score": ("Relative score", "+.0f"),
    "combo_hits": ("Hits in combos", ".1f"),
    "combo_variety": ("Variety of combos", ".1f"),
    "action_variety": ("Variety of actions", ".1f"),
}
_VERDICT = {
    "hypothesis": ("Hypothesis", ""),
    "claim": ("Claim", ""),
    "published": ("Published", ""),
    "verdict": ("Here", ""),
}
_FAMILIES = {
    "losses": "The winners' losses.",
    "properties": "The mean properties of each search's best models.",
}


def _share(share: float) -> str:
    return "never" if pd.isna(share) else f"{share:.0%}"


def _with_margin(mean: float, margin: float) -> Noted:
    return Noted(number(mean), "" if pd.isna(margin) else f"± {number(margin)}")


def _results(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.lead(text.conclusion(study))
    rows = [
        {
            "Method": row.arm,
            "Test loss": _with_margin(row.test_loss, row.test_loss_margin),
            "Validation loss": _with_margin(row.loss, row.loss_margin),
            "Weights": round(row.weights),
        }
        for row in results.sort_values("test_loss", kind="stable").itertuples()
    ]
    page.table(
        pd.DataFrame(rows),
        "Means over the runs, with 95% margins. A search chooses its winner on the"
        " validation rows, which flatters the loss there. The test rows had no part in"
        f" it. Clearly means that a paired t-test gives p < {LEVEL}, after Holm's"
        " adjustment for all pairs of methods. The weights are those of a search's"
        " best models.",
    )


def _speed(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("How fast they get there")
    page.paragraph(
        "A training is one candidate that was trained, even if it was stopped early."
        " A repeat costs nothing and does not count."
    )
    page.figure(
        pictures.curves(study),
        "The best so far, as a mean over the runs. From five runs up, bands give the"
        " 95% interval. The dotted lines mark where random search ends, and half of"
        " the trainings.",
    )
    shares = []
    for row in results.itertuples():
        interval = f"{_share(row.share_low)} to {_share(row.share_high)}"
        shares.append(
            Noted(_share(row.share), interval if study.plan["runs"] > 1 else "")
        )
    test_shares = [Noted(_share(share)) for share in results.test_share]
    columns = {
        "share": ("Matches random search after", ""),
        "test_share": ("On test rows", ""),
    }
    page.columns(
        results.assign(share=shares, test_share=test_shares),
        _ARM | columns | _COST,
        "The share of the trainings after which a method's mean loss stays as low as"
        " random search's last, with its 95% interval. The other columns are the mean"
        " cost of a run, which is higher where networks are larger.",
    )


def _properties(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("The networks that they find")
    page.figure(
        pictures.densities(study),
        "The best models that each search kept. Those of one search are close"
        " relatives. Generations to discovery say when a model was first found.",
    )
    columns = {name: (title, ".1f") for name, title in PROPERTIES.items()}
    columns["weights"] = (PROPERTIES["weights"], ",.0f")
    page.columns(results, _ARM | columns, "Means of the same models.")


def _higher_action_counts(study: Study, opponent: str) -> list[str | None]:
    """For each arm, the actions that it plays more and less often than the first."""
    actions = study.tables["actions"]
    actions = actions[actions.opponent == opponent]
    first, *others = (
        actions[actions.arm == arm].groupby(["kind", "action"])["count"].sum()
        for arm in study.arms
    )
    texts: list[str | None] = [None]
    for counts in others:
        more, less = higher_action_count(relative_distribution(counts, first))
        texts.append(f"{more} to {less}")
    return texts


def _play(page: Page, study: Study) -> None:
    page.heading("Play")
    page.paragraph(
        f"Each winner, as the search left it, played {study.plan['rounds']} simulated"
        f" rounds against {WEAK} and as many against {STRONG}. A variety is the number"
        " of equally common classes that would be as varied. Combos overlap, and a hit"
        " counts for each."
    )
    for opponent, rows in study.tables["play"].groupby("opponent", sort=False):
        page.heading(f"Against {opponent}", level=3)
        means = rows.groupby("arm", sort=False)[list(_PLAY)].mean().reset_index()
        page.columns(
            means.assign(higher=_higher_action_counts(study, opponent)),
            _ARM | _PLAY | {"higher": ("Higher-action count", "")},
            "Means for a round. The last column counts the actions played more often,"
            f" and less, than by {study.arms[0]}.",
        )


def _tests(page: Page, study: Study) -> None:
    page.heading("Tests")
    page.paragraph(
        f"Estimates are {study.arms[0]} less the other, with 95% intervals. Searches"
        " with one seed share their sample of rows and their first generation, so the"
        " t-tests are paired. They are two-sided, and each table's p-values are"
        " adjusted together by Holm's method."
    )
    columns = {"measure": ("Measure", ""), "against": ("Against", "")} | _FINDING
    for family, rows in tests(study).groupby("family", sort=False):
        page.columns(rows, columns, _FAMILIES[family])


def _variant_hypotheses(page: Page, study: Study, tested: pd.DataFrame) -> None:
    variant = tested.variant.iloc[0]
    arm = next(arm for arm in study.plan["arms"] if arm["variant"] == variant)
    brood = arm["settings"]["search"]["brood"]
    if brood > 1:
        page.paragraph(
            f"These searches trained the most promising of every {brood} offspring,"
            " which the dissertation's did not."
        )
    else:
        page.paragraph(
            "These searches trained every offspring, as the dissertation's did."
        )
    page.columns(verdicts(tested), _VERDICT)
    columns = {"hypothesis": ("Hypothesis", ""), "measure": ("Measure", "")}
    page.columns(tested, columns | _FINDING)


def _hypotheses(page: Page, study: Study) -> None:
    tested = evidence(study)
    if tested.empty:
        return
    page.heading("The dissertation's hypotheses")
    page.paragraph(
        "Waris's dissertation makes five claims about cooperative distribution"
        f" ({COOPERATIVE}) against competitive ({COMPETITIVE}). You do not need them to"
        " choose a method. Estimates are the first less the second, or correlations,"
        " with 95% intervals. A hypothesis is supported if all its tests go its way"
        f" with an adjusted p below {LEVEL}. One that is not supported is not refuted:"
        " the interval shows how large an effect could have been missed. All searches"
        " are equally long, so 9-2 and 9-3 go by the generations to discovery."
    )
    if "play" in study.tables:
        page.paragraph(
            f"For its opponents Jerry Mizuno and Thunder, we use {WEAK} and {STRONG}."
        )
    else:
        page.paragraph("9-1 and 9-5 are about play, and need a fighter.")
    for variant, rows in tested.groupby("variant", sort=False):
        if tested.variant.nunique() > 1:
            title = f"The variant {variant}" if variant else "The config itself"
            page.heading(title, level=3)
        _variant_hypotheses(page, study, rows)
    page.figure(
        pictures.growth(study),
        "Hypothesis 9-3. A dot is the mean of one search's models.",
    )


def comparison_page(study: Study) -> str:
    plan = study.plan
    subtitle = text.method(study)
    if plan["arms"][0]["settings"]["training"]["inheritance"]:
        subtitle += " Candidates started from their parents' weights."
    page = Page(f"Which search is best on {plan['title']}?", subtitle)
    results = summary(study)
    _results(page, study, results)
    _speed(page, study, results)
    _properties(page, study, results)
    if "play" in study.tables:
        _play(page, study)
    if plan["runs"] > 1:
        _tests(page, study)
    _hypotheses(page, study)
    return page.html()
