"""The page of one search."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from catneuro.report.architecture import drawings
from catneuro.report.charts import Panel, Series, chart, element
from catneuro.report.page import COLORS, Page
from catneuro.report.search import measures
from catneuro.report.search.data import ReportData, counted, metric_name, shortened
from catneuro.report.search.play import play

_BLUE = COLORS[0]
_ORANGE = COLORS[1]
_FAINT = "#aab3c0"
_SOURCE_POINTS = 40
_MOST_NAMES = 60
_SHOWN_SHARE = 0.95  # of the candidates: the worst few would squash the rest


def figures(story: ReportData) -> dict[str, tuple[str, str]]:
    """The finalists' columns that matter, each with its heading and format.

    The headline comes first.
    """
    if story.characters:
        return {
            "mean_hp_difference": ("Mean HP difference", "+.1f"),
            "mean_hp_difference_margin": ("± (95%)", ".1f"),
            "win_share": ("Rounds won", ".0%"),
            "distilled_test_loss": ("Test loss, distilled", ".4f"),
            "test_loss": ("Test loss, as it plays", ".4f"),
        }
    metric = story.config["metric"]
    usual = "rmse" if story.summary.get("task") == "regression" else "log_loss"
    names = {"score": metric} | ({"loss": usual} if usual != metric else {})
    return {
        f"{part}_{key}": (f"{part.capitalize()} {metric_name(name)}", "")
        for key, name in names.items()
        for part in ("test", "validation")
        if f"{part}_{key}" in story.summary
    }


def sentence(story: ReportData) -> str:
    summary = story.summary
    if not summary:
        best = measures.front(story.trials).tail(1)
        if best.empty:
            first = " It begins by learning its policy table." * bool(
                story.characters and not story.config["table"]
            )
            return (
                f"This search is not finished: after {story.spent_s:,.0f} s it had"
                f" trained no candidate.{first}"
            )
        return (
            "This search is not finished. After"
            f" {counted(story.trials.generation.max() + 1, 'generation')}, its best"
            f" network has {best['size'].item():,} weights and a validation loss of"
            f" {best.loss.item():.4g}."
        )
    if story.characters:
        return (
            f"A network of {summary['weights']:,} weights plays {story.subject}, and"
            f" won {summary['win_share']:.0%} of {summary['rounds']:,} simulated rounds"
            " against its teacher and the teacher's snapshots, with a mean HP"
            f" difference of {summary['mean_hp_difference']:+.0f}."
        )
    several = summary["networks"] > 1
    part = "test" if "test_score" in summary else "validation"
    model = (
        f"An ensemble of {summary['networks']} networks with"
        if several
        else "A network of"
    )
    rows = (
        "test rows, which had no part in choosing it"
        if part == "test"
        else "validation rows, which chose it"
    )
    score = summary[f"{part}_score"]
    return (
        f"{model} {summary['weights']:,} weights predicts {story.subject}. Its"
        f" {metric_name(summary['metric'])} is"
        f" {score:{',.0f' if abs(score) >= 1000 else '.4g'}} on the {rows}."
    )


def _headline(page: Page, story: ReportData) -> None:
    page.lead(sentence(story))
    if not (summary := story.summary):
        page.paragraph("If it has stopped, catneuro resume RUN goes on with it.")
        return
    key, (heading, form) = next(iter(figures(story).items()))
    facts = {
        heading: format(summary[key], form) if form else summary[key],
        "Weights": summary["weights"],
    }
    counts = {
        "Candidates trained": summary["evaluated"],
        "Generations": summary["generations"],
    }
    page.facts(facts | counts | {"Seconds": round(summary["seconds"])})


def _front(page: Page, story: ReportData) -> None:
    page.heading("Pareto front")
    trained = measures.trained(story.trials)
    front = measures.front(story.trials)
    finalists = story.finalists
    places = [str(place) for place in range(1, len(finalists) + 1)]
    series = [
        Series("candidates", trained["size"], trained.loss, _FAINT, "dots"),
        Series("the front", front["size"], front.loss, _BLUE, "steps"),
        Series("", front["size"], front.loss, _BLUE, "dots"),
    ]
    most = max(trained.loss.quantile(_SHOWN_SHARE, "higher"), front.loss.max())
    if places:
        chosen = story.trials.set_index("number").reindex(finalists.candidate)
        series.append(
            Series(
                "where the finalists came from",
                chosen["size"],
                chosen.loss,
                _ORANGE,
                "marks",
                places,
            )
        )
        most = max(most, chosen.loss.max())
    panels = [
        Panel(
            "The search's candidates", chart(series, "weights", story.loss_name, most)
        )
    ]
    if len(places) > 1 and not story.characters:
        key = "validation_score"
        members = Series(
            "finalists", finalists.weights, finalists[key], _ORANGE, "marks", places
        )
        panels.append(
            Panel(
                "The finished models",
                chart(
                    [members],
                    "weights",
                    f"validation {metric_name(story.config['metric'])}",
                ),
            )
        )
    hidden = int((trained.loss > most).sum())
    page.panels(
        *panels,
        caption=(
            f"The front has {len(front):,} of the {counted(len(trained), 'candidate')}"
            " that got a loss on the validation rows: those for which no other is both"
            " smaller and better."
        )
        + f" The chart leaves out the worst {hidden:,}." * bool(hidden),
    )
    if places:
        columns = {"place": ("Finalist", ""), "weights": ("Weights", "")}
        columns |= (
            {"networks": ("Networks", "")}
            if story.summary.get("networks", 1) > 1
            else {}
        )
        how = (
            "Finalists are trained in full, then tuned and sharpened for play, which"
            " takes them away from the table."
            if story.characters
            else (
                "Finalists are tuned and trained in full, and chosen on the validation"
                " rows."
            )
        )
        caption = (
            f"{how} Number 1 is model.onnx, and catneuro export RUN --member N writes"
            " any other."
        )
        page.columns(finalists.assign(place=places), columns | figures(story), caption)


def _progress(page: Page, story: ReportData) -> None:
    page.heading("Progress")
    progress = measures.progress(story.trials)
    panels = []
    if len(progress) == 1:
        page.paragraph(
            "There was one generation, whose lowest loss was"
            f" {progress.best_loss.item():.4g}."
        )
        return
    for title, key, unit in (
        ("Loss", "loss", story.loss_name),
        ("Size", "size", "weights"),
    ):
        series = [
            Series(
                "the generation's median",
                progress.generation,
                progress[f"median_{key}"],
                _FAINT,
            ),
            Series(
                "the best so far",
                progress.generation,
                progress[f"best_{key}"],
                _BLUE,
                "steps",
            ),
        ]
        panels.append(Panel(title, chart(series, "generation", unit)))
    first, last = progress.best_loss.iloc[[0, -1]]
    found = progress.generation[progress.best_loss.idxmin()]
    failures = story.trials.failure.value_counts()
    page.panels(
        *panels,
        caption=(
            f"The lowest loss fell from {first:.4g} to {last:.4g}, which generation"
            f" {found} reached."
            if last < first
            else f"The lowest loss, {last:.4g}, was there from the start."
        )
        + "".join(
            f" {counted(count, 'candidate')} failed: {why}."
            for why, count in failures.items()
        ),
    )


def _network(page: Page, story: ReportData) -> None:
    if story.architecture is None:
        return
    page.heading("The winner" if story.summary else "The best so far")
    blueprint = story.architecture.assembly.blueprint
    networks = story.summary.get("networks", 1)
    training = {"learning rate": blueprint.learning_rate}
    if recipe := blueprint.recipe:
        training |= {"dropout": recipe.dropout, "weight decay": recipe.weight_decay}
    read = {source for sources in blueprint.trimmed.values() for source in sources}
    unread = [
        unit.name
        for node, unit in enumerate(story.architecture.inputs)
        if node not in read
    ]
    page.paragraph(
        f"This is the first of the ensemble's {networks} networks, whose outputs are"
        " averaged. "
        * (networks > 1)
        + f"Its blueprint has {counted(len(blueprint.trimmed) - 1, 'node')} between the"
        " inputs and the output, and "
        + f"{counted(sum(map(len, blueprint.trimmed.values())), 'edge')}. "
        + "It was trained with"
        f" {', '.join(f'{name} {value:.2g}' for name, value in training.items() if value)}."
        + (
            f" Pruning kept {story.architecture.kept:.0%} of its connections."
            if story.architecture.kept
            else ""
        )
        + f" It does not read the input{'s' * (len(unread) > 1)} {', '.join(unread)}."
        * bool(unread)
    )
    page.panels(
        *(Panel(each.title, each.svg()) for each in drawings(story.architecture)),
        caption=(
            "Values flow downwards. Each coloured box of the blueprint is a copy of a"
            " module, with its own widths and weights. A box concatenates what it"
            " reads, unless it says otherwise. Point at one to trace its lines."
        )
        + " Columns arrive as scaled numbers, as those numbers' bins, and as"
        " categories." * (not story.characters),
        flowing=True,
    )


def _sources(page: Page, story: ReportData) -> None:
    page.heading("Knowledge sources")
    trials = story.trials
    if not (trials.generation > 0).any():
        page.paragraph(
            "The sources breed from the second generation on, and this search has had"
            " only one."
        )
        return
    winner = (
        story.finalists.candidate.iloc[0]
        if story.summary
        else measures.front(trials).number.iloc[-1]
    )
    credits = measures.contributions(trials, int(winner))
    columns = {
        "source": ("Source", ""),
        "candidates": ("Candidates", ""),
        "better": ("Beat their parent", ".0%"),
        "records": ("New bests", ""),
        "gain": ("Share of the gain", ".0%"),
        "front": ("On the front", ""),
        "ancestry": ("Steps to the winner", ""),
    }
    page.columns(
        credits.assign(source=credits.source.map(shortened)),
        columns,
        "A candidate counts for the source that bred its blueprint. Its modules evolve"
        " too, and training is noisy, so this is credit and not proof. The gain is the"
        " fall in the lowest loss. Steps to the winner are the winner and its"
        " ancestors.",
    )
    stacked = measures.shares(trials, _SOURCE_POINTS).cumsum(axis=1)
    if len(stacked) > 1:
        series = [
            Series(
                shortened(name),
                stacked.index,
                100 * tops,
                COLORS[at % len(COLORS)],
                "area",
            )
            for at, (name, tops) in enumerate(stacked.items())
        ]
        page.panels(
            Panel(
                "How they were dealt",
                chart(series[::-1], "generation", "% of the blueprints"),
            )
        )


def _names(title: str, names: Any) -> Panel:
    chips = [element("bdi", shortened(name)) for name in names[:_MOST_NAMES]]
    more = [element("small", f"and {len(names) - _MOST_NAMES:,} more")] * (
        len(names) > _MOST_NAMES
    )
    return Panel(
        f"{title} ({len(names):,})", element("div", *chips, *more, class_="names")
    )


def settings(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Those of the search, by dotted name.

    Where its files lay and where it was logged are not a page's to tell.
    """
    for key, value in fields.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            value = dict(enumerate(value, 1))
        if isinstance(value, Mapping):
            yield from settings(value, f"{prefix}{key}.") if key != "tracking" else ()
        elif value not in (None, []) and f"{prefix}{key}" not in (
            "table",
            "validation",
            "game",
        ):
            yield (
                f"{prefix}{key}",
                shortened(
                    ", ".join(map(str, value)) if isinstance(value, list) else value
                ),
            )


def _set_up(page: Page, story: ReportData) -> None:
    page.heading("Set-up")
    search = story.config["search"]
    rows = story.summary.get("rows") or story.summary.get("table_rows")
    page.paragraph(
        f"The {'policy ' * bool(story.characters)}table has {rows or 0:,} rows. "
        * bool(rows)
        + f"Populations of {search['population']} evolved under"
        f" {shortened(search['distribution'])}, with seed {story.config['seed']}."
    )
    groups = {"Classes": story.classes, **story.columns}
    page.panels(*(_names(title, names) for title, names in groups.items() if names))
    page.table(
        pd.DataFrame(settings(story.config), columns=["Setting", "Value"]),
        folded="Every setting",
    )


def search_page(story: ReportData) -> str:
    page = Page(
        story.subject if story.characters else f"Predicting {story.subject}",
        f"The search in {story.name}",
    )
    _headline(page, story)
    if len(measures.trained(story.trials)):
        _front(page, story)
        _progress(page, story)
    _network(page, story)
    if len(measures.trained(story.trials)):
        _sources(page, story)
    if story.fights:
        page.heading("How it fights")
        play(page, story.fights)
    _set_up(page, story)
    return page.html()
