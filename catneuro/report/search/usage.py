"""The parts of a page on what a model costs, and on the commands that use it."""

from pathlib import Path

from catneuro.report.page import Page
from catneuro.report.search.data import ReportData
from catneuro.report.words import listed, quoted
from catneuro_base import shell

_MODEL = "model.onnx"
_LIMITS = {
    "max_weights": "weights",
    "max_flash": "bytes of flash",
    "max_ram": "bytes of RAM",
    "max_macs": "multiply-adds",
}
# The settings that say how to read a file, which are options of the same names.
_READING_SETTINGS = ("encoding", "sheet", "header")


def _size_text(size: int) -> str:
    if size < 1e4:
        return f"{size:,} B"
    if size < 1e6:
        return f"{size / 1e3:.1f} kB"
    return f"{size / 1e6:,.1f} MB"


def _time_text(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:,.1f} ms"


def _limit_text(data: ReportData) -> str:
    """The limits that the search was held to, if it had any."""
    limits = [
        f"{data.config[name]:,} {unit}"
        for name, unit in _LIMITS.items()
        if data.config.get(name)
    ]
    return f"The search was held to {listed(limits)}." if limits else ""


def cost(page: Page, data: ReportData) -> None:
    """The model's size, and its speed if that was measured."""
    summary = data.summary
    measured = data.assessment.cost if data.assessment else None
    notes = [_limit_text(data)]
    facts = {"Weights": summary["weights"]}
    if summary.get("networks", 1) > 1:
        facts["Networks"] = summary["networks"]
    if "bytes" in summary:
        facts["ONNX file"] = _size_text(summary["bytes"])
    if summary.get("flash"):
        facts["Flash, as C"] = _size_text(summary["flash"])
        facts["RAM, as C"] = _size_text(summary["ram"])
        form = "with 8-bit weights " if data.config.get("int8") else ""
        notes.append(f"Flash and RAM are for the C export {form}on a Cortex-M4.")
    if macs := summary.get("macs") or (measured and measured.macs):
        facts["Multiply-adds for a row"] = macs
    if measured:
        rate = float(f"{measured.rows_per_s:.2g}")
        facts["Latency of one row"] = _time_text(measured.one_row_s)
        facts["Rows a second, in batches"] = f"{rate:,.0f}"
        notes.append("The speed is ONNX Runtime's, on the machine that ran the search.")
    page.heading("Size and speed" if measured else "Size")
    page.facts(facts)
    if any(notes):
        page.paragraph(" ".join(notes).strip())


def _as_typed(path: Path) -> str:
    """A path from the working folder if it lies there, and otherwise from the root."""
    path = path.resolve()
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    text = path.as_posix()
    return f"./{text}" if text.startswith("-") else text


def _command(*words: str | Path) -> str:
    typed = [_as_typed(word) if isinstance(word, Path) else word for word in words]
    return shell.command("catneuro", *typed)


def _where_to_run(page: Page, *paths: Path | None) -> None:
    if any(path and not Path(_as_typed(path)).is_absolute() for path in paths):
        folder = quoted(Path.cwd().name or Path.cwd())
        page.paragraph(f"Run these in the folder {folder}, where this page was made.")


def _reading_options(data: ReportData) -> list[str]:
    """The options with which the search read its table, but for the defaults."""
    options = []
    for name in _READING_SETTINGS:
        value = data.config.get(name)
        if value not in (None, "utf-8"):
            options.append(f"--{name}={value}")
    return options


def _predictor_commands(page: Page, data: ReportData) -> None:
    model = data.folder / _MODEL
    if data.data_file:
        rows: list[str | Path] = [data.data_file, *_reading_options(data)]
        page.code(
            _command("predict", model, *rows, "--out", "predictions.csv"),
            "Predict for each row. Put new data in place of the search's own.",
        )
        page.code(
            _command("evaluate", model, *rows),
            "Measure it on labelled rows. Use new ones: it has learned most of these.",
        )
    page.code(
        f"from catneuro import load\n\nmodel = load({_as_typed(model)!r})",
        "Load it in Python. Then model.predict(rows) takes rows like those it learned.",
    )


def commands(page: Page, data: ReportData) -> None:
    """Commands that use a finished search's model, and that run as they are pasted."""
    page.heading("Using it")
    _where_to_run(page, data.folder, data.data_file)
    if data.is_fighter:
        opponent = ("--opponent", "look-ahead", "--rounds", "100")
        page.code(
            _command("play", data.folder / _MODEL, *opponent),
            "Play it in the simulator. The opponent may also be another model's file.",
        )
    else:
        _predictor_commands(page, data)
    if data.has_networks and "Read as text" not in data.columns:
        page.code(
            _command(
                "export", data.folder, "--format", "torch", "--out", "model_torch"
            ),
            "Write it as PyTorch source and weights, which run without CATNeuro.",
        )
    if data.has_networks and data.summary.get("flash"):
        page.code(
            _command("export", data.folder, "--format", "c", "--out", "model_c"),
            "Write it as C source, for a microcontroller.",
        )


def resume_command(page: Page, data: ReportData) -> None:
    """How to go on with a search that is not finished."""
    if data.is_fighter or data.data_file:
        _where_to_run(page, data.folder)
        page.code(_command("resume", data.folder), "If it has stopped, go on with it.")
    else:
        page.paragraph(
            "If it has stopped, fit the same estimator to the same data to go on."
        )
