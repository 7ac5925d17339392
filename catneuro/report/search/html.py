"""The page of one search: first its model, and then how it was found."""

from catneuro.report.page import Page
from catneuro.report.search import history, measures, usage
from catneuro.report.search.data import ReportData
from catneuro.report.search.errors import errors
from catneuro.report.search.headline import headline
from catneuro.report.search.importance import importance
from catneuro.report.search.play import play
from catneuro.report.search.set_up import set_up
from catneuro.report.search.winner import winner
from catneuro.report.words import quoted


def _model(page: Page, data: ReportData) -> None:
    headline(page, data)
    if not data.summary:
        usage.resume_command(page, data)
    if data.assessment:
        errors(page, data.assessment)
        importance(page, data.assessment)
    if data.summary:
        usage.cost(page, data)
        usage.commands(page, data)
    if data.fights:
        page.heading("How it fights")
        play(page, data.fights)


def _search(page: Page, data: ReportData) -> None:
    has_trials = len(measures.trained(data.trials)) > 0
    winner(page, data)
    if has_trials:
        history.front(page, data)
        history.progress(page, data)
        history.sources(page, data)
    set_up(page, data)


def search_page(data: ReportData) -> str:
    subtitle = f"The search in {quoted(data.name)}"
    if summary := data.summary:
        subtitle += f" took {summary['seconds']:,.0f} s."
    page = Page(data.title, subtitle)
    _model(page, data)
    _search(page, data)
    return page.html()
