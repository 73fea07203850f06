"""An evaluation as text for a terminal."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from cag_training.evaluation.paper_metrics import METRICS
from cag_training.evaluation.verdicts import MEASURES, OF_POPULATIONS, TOTAL, Measure, figure


def entries_of(result: dict[str, Any]) -> dict[str, Any]:
    """All that has a verdict: the appliances, and any total."""
    return dict(result["appliances"]) | ({TOTAL: result["total"]} if result["total"] else {})


def measures_of(result: dict[str, Any]) -> dict[str, Measure]:
    return OF_POPULATIONS if result["homes"] > 1 else MEASURES


def label(name: str) -> str:
    return "The total" if name == TOTAL else name


def format_result(result: dict[str, Any]) -> str:
    entries, measures = entries_of(result), measures_of(result)
    held_out = "The refit against the days left out of it" if result["refit"] else "Against the held-out data"
    tables = {
        "The paper's metrics. In brackets: what real data scores against real data.": _table(
            entries, "paper", METRICS, lambda s: f"{figure(s['model'])} ({figure(s['real'])})"
        ),
        f"{held_out}. In brackets: the fitted data against the same.": _table(
            entries, "held_out", measures, _measure
        ),
        "The measures; lower is better. In brackets: real against real. A * marks what is off."
        + " An r marks a figure of the refit." * result["refit"]: _table(
            entries, "measures", measures, _measure
        ),
    }
    lines = [f"{title}\n{table}\n" for title, table in tables.items() if table]
    for name, entry in entries.items():
        lines.append(f"{label(name)}: {entry['verdict']}")
        lines += [f"  {finding['problem']} {finding['advice']}" for finding in entry["findings"]]
        lines += [f"  The fit warned: {warning}." for warning in entry["warnings"]]
        lines += [f"  {note}" for note in entry["notes"]]
    return "\n".join([*lines, "", *result["notes"]]).rstrip()


def _measure(score: dict[str, Any]) -> str:
    own = "-" if score["real"] is None else f"{score['real']:.2f}"
    return f"{'*' * score.get('off', 0)}{score['model']:.2f}{'r' * score.get('refit', 0)} ({own})"


def _table(entries: dict[str, Any], part: str, names: Iterable[str], cell: Callable[[Any], str]) -> str:
    rows = [{name: cell(score) for name, score in entry[part].items()} for entry in entries.values()]
    table = pd.DataFrame(rows, index=list(map(label, entries)), columns=list(names))
    table = table.dropna(axis=1, how="all").dropna(how="all")
    return "" if table.empty else table.to_string(na_rep="-")
