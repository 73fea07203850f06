"""An evaluation as text for a terminal, and as one self-contained HTML page."""

import shutil
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from cag_runtime.files import replacing
from cag_runtime.times import format_duration
from cag_training.evaluation.paper_metrics import METRICS
from cag_training.evaluation.verdicts import TOTAL, measures_of
from cag_training.measures import figure


def label(name: str) -> str:
    return "The total" if name == TOTAL else name


def format_result(result: dict[str, Any]) -> str:
    entries, privacy = _entries(result), result["privacy"]
    held_out = "The refit against the data left out of it" if result["refit"] else "Against the held-out data"
    of_refit = " An r is the refit's." * result["refit"]
    tables = {
        "paper": "The paper's metrics. In brackets: what real data scores against real data.",
        "held_out": f"{held_out}. In brackets: the fitted data against the same.",
        "measures": f"The measures; minus is too low. In brackets: the limit. A * is off.{of_refit}",
    }
    lines = []
    for part, title in tables.items():
        columns = {label(x): {key: _cell(y) for key, y in entries[x][part].items()} for x in entries}
        if not (table := pd.DataFrame(columns).dropna(axis=1, how="all")).empty:
            lines += [title, table.to_string(na_rep="-", line_width=shutil.get_terminal_size().columns), ""]
    for name, entry in entries.items():
        lines.append(f"{label(name)}: {entry['verdict']}")
        texts = (finding[part] for finding in entry["findings"] for part in ("problem", "advice"))
        lines += [f"  {text}" for text in dict.fromkeys(texts)]  # Several problems may share their advice.
        lines += [f"  The fit warned: {warning}." for warning in entry["warnings"]]
        lines += [f"  {note}" for note in entry["notes"]]
    lines += [f"Privacy: {privacy['verdict']}", f"  {privacy['holds']}"]
    lines += [f"  Guarantee: {privacy['guarantee']}", f"  {privacy['tests']}"]
    return "\n".join([*lines, "", *result["notes"]]).rstrip()


def write_report(path: Path, result: dict[str, Any], plots: dict[str, dict[str, str]]) -> None:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"figure": figure, "duration": format_duration, "label": label, "signed": _signed}
    page = environment.get_template("report.html").render(
        result,
        entries=_entries(result),
        plots=plots,
        measures=measures_of(result["homes"] > 1),
        metrics=METRICS,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _entries(result: dict[str, Any]) -> dict[str, Any]:
    """All that has a verdict: the appliances, and any total."""
    return dict(result["appliances"]) | ({TOTAL: result["total"]} if result["total"] else {})


def _signed(score: dict[str, Any]) -> str:
    return f"{score['model']:.2f}" if score["error"] is None else f"{score['error']:+z.2f}"


def _cell(score: dict[str, Any]) -> str:
    if "error" not in score:  # One of the paper's metrics.
        return f"{figure(score['model'])} ({figure(score['real'])})"
    beside = score.get("limit", score["real"])
    own = "-" if beside is None else f"{beside:.2f}"
    return f"{'*' * score.get('off', 0)}{_signed(score)}{'r' * score.get('refit', 0)} ({own})"
