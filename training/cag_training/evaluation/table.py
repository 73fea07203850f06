"""An evaluation as text for a terminal."""

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from cag_training.evaluation.paper_metrics import METRICS
from cag_training.evaluation.verdicts import MEASURES, figure


def format_result(result: dict[str, Any]) -> str:
    appliances = result["appliances"]
    lines = [
        "The paper's metrics. In brackets: what real data scores against real data.",
        _table(appliances, "paper", METRICS, lambda s: f"{figure(s['model'])} ({figure(s['real'])})"),
        "",
        "Whole profiles; lower is better. In brackets: real against real. A * marks what is off.",
        _table(appliances, "measures", MEASURES, _measure),
        "",
    ]
    for name, appliance in appliances.items():
        lines.append(f"{name}: {appliance['verdict']}")
        lines += [f"  {finding['problem']} {finding['advice']}" for finding in appliance["findings"]]
        lines += [f"  The fit warned: {warning}." for warning in appliance["warnings"]]
        lines += [f"  {note}" for note in appliance["notes"]]
    return "\n".join([*lines, "", *result["notes"]]).rstrip()


def _measure(score: dict[str, Any]) -> str:
    own = "-" if score["real"] is None else f"{score['real']:.2f}"
    return f"{'*' * score['off']}{score['model']:.2f} ({own})"


def _table(appliances: dict[str, Any], part: str, names: Iterable[str], cell: Callable[[Any], str]) -> str:
    rows = [
        {name: cell(score) for name, score in appliance[part].items()} for appliance in appliances.values()
    ]
    table = pd.DataFrame(rows, index=list(appliances), columns=list(names)).dropna(axis=1, how="all")
    return "(too little data)" if table.empty else table.to_string(na_rep="-")
