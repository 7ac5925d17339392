"""The page of a Cones World study."""

import pandas as pd

from catneuro.report.cones import community_pictures, flow_pictures, pictures
from catneuro.report.cones.measures import (
    BASELINE,
    CATEGORIES,
    CONTROL,
    GENERATIONS,
    Study,
    published,
    summary,
    t_tests,
)
from catneuro.report.cones.verdicts import RULE, UNTESTED, hypotheses
from catneuro.report.page import Page

_PUBLISHED_RUNS = 200
_KEYS = {"a": ("A", "g"), "distribution": ("Distribution", "")}


def _performance(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("Performance")
    page.paragraph(
        "A landscape is solved when an individual comes within 0.1% of the height of"
        " its peak; by the strict test, within 0.001. A miss counts as all"
        f" {study.plan['generations']:,} generations. Evaluations include Domain's"
        " probes."
    )
    columns = _KEYS | {
        GENERATIONS: ("Generations", ",.0f"),
        "margin": ("± (95%)", ",.0f"),
        "published_generations": ("Published", ",.0f"),
        "evaluations_to_solution": ("Evaluations", ",.0f"),
        "solved": ("Solved", ".1%"),
        "strict_generations_to_solution": ("Generations, strict", ",.0f"),
    }
    caption = (
        f"The mean cost of a solution, from landscape {study.settled_from} on."
        " Published figures are for landscapes 21 to 50 under the default settings."
    )
    page.columns(results, columns, caption)
    figure = pictures.curves(study, GENERATIONS, "generations to solution")
    page.figure(
        figure,
        "Means over runs, on a log scale. From ten runs up, bands give the 95%"
        " interval.",
    )
    caption = (
        f"The last landscape of the first run at A = {study.a_values[-1]}. Every"
        " distribution sees the same ones."
    )
    page.figure(pictures.landscape(study), caption)


def _tests(page: Page, study: Study) -> None:
    if len(study.distributions) < 2 or study.plan["runs"] < 2:
        return
    baselines = [name for name in (BASELINE, CONTROL) if name in study.distributions]
    if not baselines:
        baselines = study.distributions[-1:]
    page.heading("t-tests")
    columns = _KEYS | {
        "difference": ("Generations", "+,.0f"),
        "p": ("p, fewer", ".2g"),
        "landscapes": ("Landscapes won", ""),
        "segregation": ("Segregation", "+.3f"),
        "segregation_p": ("p", ".2g"),
        "diffusion": ("Diffusion", "+.3f"),
        "diffusion_p": ("p ", ".2g"),
    }
    for baseline in baselines:
        page.heading(f"Against {baseline}", level=3)
        if baseline == CONTROL:
            page.paragraph(
                "As published, the games shrink Domain's step over time and weighted"
                " majority does not. This control gives it the same annealing, so that"
                " what remains of a lead is due to the distribution."
            )
        caption = (
            f"Differences from {baseline}, with Welch's test over runs. A landscape is"
            " won where a test of that landscape alone finds fewer generations at p ≤"
            f" 0.05; there are {study.plan['landscapes']}."
        )
        page.columns(t_tests(study, baseline), columns, caption)


def _hypotheses(page: Page, study: Study, verdicts: pd.DataFrame) -> None:
    page.heading("Hypotheses")
    page.paragraph(RULE)
    if study.plan["runs"] < _PUBLISHED_RUNS:
        page.paragraph(
            f"The published verdicts rest on {_PUBLISHED_RUNS} runs and these on"
            f" {study.plan['runs']}. With few runs, a hypothesis may fail for want of"
            " evidence."
        )
    numbers = verdicts.hypothesis.str.replace("-", "\N{NON-BREAKING HYPHEN}")
    shown = verdicts.assign(hypothesis="Hy\N{NO-BREAK SPACE}" + numbers)
    page.table(shown.rename(columns=str.capitalize).rename(columns={"Hypothesis": ""}))


def _society(page: Page, study: Study, results: pd.DataFrame) -> None:
    page.heading("Segregation and diffusion")
    page.paragraph(
        "Segregation is how far the mix of knowledge sources within two hops is from"
        " an even one. Diffusion is the distance between neighbours in the landscape."
        f" Both are sampled every {study.plan['sample_every']} generations, which"
        " passes through every phase of each game's cycle."
    )
    columns = _KEYS | {
        "segregation": ("Segregation", ".3f"),
        "published_segregation": ("Published", ".3f"),
        "diffusion": ("Diffusion", ".3f"),
    }
    columns |= {category: (category.capitalize(), ".0%") for category in CATEGORIES}
    page.columns(
        results,
        columns,
        "Means over all landscapes. The last three columns share out PageRank by"
        " category.",
    )
    for column in ("segregation", "diffusion"):
        page.figure(
            pictures.curves(study, column, column),
            f"Mean {column} on each landscape.",
        )
    caption = (
        "The least and the most segregated populations at the end of a landscape, in"
        f" the first run at A = {study.a_values[-1]}. Each cell is an individual,"
        " coloured by its source."
    )
    page.figure(pictures.networks(study), caption)


def _flow(page: Page, study: Study) -> None:
    top = study.a_values[-1]
    page.heading("Knowledge flow")
    page.paragraph(
        "A community is a frequent pattern of sources in a neighbourhood, such as D_T;"
        " * stands for none. At each sample, every individual's communities before and"
        " after one distribution add to a graph of transitions."
    )
    for a in sorted({study.a_values[0], top}):
        caption = (
            f"Transitions among the {community_pictures.CHORD_COMMUNITIES} busiest"
            f" communities at A = {a}."
        )
        page.figure(community_pictures.chords(study, a), caption)
    page.figure(
        community_pictures.treemaps(study, top),
        f"Each community's mean PageRank at A = {top}, as area.",
    )
    if len(study.a_values) < 2:
        return
    page.figure(
        community_pictures.parallel_ranks(study),
        f"The top {community_pictures.RANKS_SHOWN} by PageRank at each A.",
    )
    caption = (
        "How transitions between categories change from each A to the next. All panels"
        " have the same scale."
    )
    page.figure(flow_pictures.sankeys(study), caption)
    caption = (
        "Significant changes of the arcs into a category, less those out of it. What"
        " enters a category also leaves it, so net flow mostly reflects which arcs"
        " passed the test; the shares of PageRank above are steadier."
    )
    page.figure(flow_pictures.net_flows(study), caption)


def cones_page(study: Study) -> str:
    plan = study.plan
    settings = study.plan["settings"]
    page = Page(
        "Cones World",
        f"{plan['runs']:,} runs of {plan['landscapes']:,} landscapes at each A,"
        f" {plan['generations']:,} generations on each. {settings['population']}"
        f" individuals, {settings['topology']} network, seed {plan['seed']}.",
    )
    results = summary(study).merge(published(), how="left")
    verdicts = hypotheses(study)
    hardest = results[results.a == study.a_values[-1]]
    best = hardest.loc[hardest[GENERATIONS].idxmin()]
    tested = verdicts[verdicts.ours != UNTESTED]
    page.facts(
        {
            f"Fewest generations at A = {best.a}": best.distribution,
            "Its generations to solution": round(best[GENERATIONS]),
            "Its evaluations to solution": round(best.evaluations_to_solution),
            "Verdicts as published": (
                f"{(tested.ours == tested.published).sum()} of {len(tested)}"
            ),
        }
    )
    _performance(page, study, results)
    _tests(page, study)
    _hypotheses(page, study, verdicts)
    _society(page, study, results)
    _flow(page, study)
    return page.html()
