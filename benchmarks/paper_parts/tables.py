"""Markdown tables. `scores` has a row per model and appliance; the model `real` is real data itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cag_training.evaluation.paper_metrics import METRICS
from pages import markdown

HEADS = ("ME, W", "Std, W", "Fid, W", "Per, steps", "Feature FID", "Div, W", "CC", "CJ")  # Of METRICS.
PRINTED = pd.read_csv(Path(__file__).with_name("printed_metrics.csv"), index_col=["appliance", "model"])
PRINTED_SWEEP = pd.read_csv(Path(__file__).with_name("printed_sweep.csv"), index_col="appliance")


def number(value: float) -> str:
    """Three significant digits, and no more than three decimals."""
    return f"{value:.2e}".replace("+", "") if value >= 1e5 else f"{float(f'{round(value, 3):.3g}'):g}"


def _means(scores: pd.DataFrame, model: str) -> pd.Series:
    return scores.loc[scores.model == model, list(METRICS)].mean()


def _cells(measured: pd.Series, appliance: str = "", model: str = "") -> list[str]:
    """Each metric, with the paper's in brackets where it prints one."""
    if (appliance, model) not in PRINTED.index:
        return [number(measured[metric]) for metric in METRICS]
    return [f"{number(measured[m])} ({number(PRINTED.loc[(appliance, model), m])})" for m in METRICS]


def _collapsed(scores: pd.DataFrame, model: str) -> str:
    flags = scores.collapsed[scores.model == model].dropna()
    return f"{flags.sum()} of {len(flags)}" if len(flags) else ""


def averages(scores: pd.DataFrame, models: Sequence[str]) -> str:
    """Table 2."""
    rows = [[m, *_cells(_means(scores, m), "all", m), _collapsed(scores, m)] for m in models]
    return markdown(["Model", *HEADS, "Collapsed"], rows)


def by_appliance(scores: pd.DataFrame, models: Sequence[str], appliances: Sequence[str]) -> str:
    """Tables 3 and 5."""
    indexed = scores.set_index(["appliance", "model"])
    rows = [
        [name if model == models[0] else "", model, *_cells(indexed.loc[(name, model)], name, model)]
        for name in appliances
        for model in models
    ]
    return markdown(["Appliance", "Model", *HEADS], rows)


def variants(scores: pd.DataFrame, routes: dict[str, str]) -> str:
    """Each variant beside the paper's recipe, on the appliances whose branch it changes."""
    rows = []
    for variant, route in routes.items():
        theirs = scores[scores.appliance.isin(scores.appliance[scores.model == variant])]
        rows += [[route, m, *_cells(_means(theirs, m)), _collapsed(theirs, m)] for m in ("paper", variant)]
    return markdown(["Route", "Model", *HEADS, "Collapsed"], rows)


def sweep(inspected: dict[str, Any]) -> str:
    """Table 4."""
    rows = []
    for name, printed in PRINTED_SWEEP.iterrows():
        route, found = inspected[name]["route"], inspected[name]["sweep"]
        rows.append(
            [
                name,
                f"{route} ({printed.route})",
                found["strategy"],
                f"{found['k']} ({printed.k})",
                f"{found['silhouette']:.2f} ({printed.silhouette:.2f})",
                "" if found["zero_split"] is None else f"{found['zero_split']:.2f}",
            ]
        )
    return markdown(["Appliance", "Route", "Best strategy", "K", "Silhouette", "Zero/non-zero split"], rows)


def bundled(scores: pd.DataFrame) -> str:
    """The bundled model beside real data and the paper, but for Feature FID, whose extractor is our own."""
    sides = _means(scores, "bundled"), _means(scores, "real"), PRINTED.loc[("all", "paper")]
    rows = [
        [head, *(number(side[metric]) for side in sides)]
        for metric, head in zip(METRICS, HEADS, strict=True)
        if metric != "feature_fid"
    ]
    return markdown(["Metric", "Bundled model", "Real data", "Paper"], rows)


def evaluations(results: dict[str, dict[str, Any]]) -> str:
    """From `evaluate`, by recipe: the means of the paper's metrics, and the medians of the other measures."""

    def figures(recipe: str, part: str, whose: str) -> pd.DataFrame:
        return pd.DataFrame([{k: s[whose] for k, s in a[part].items()} for a in results[recipe].values()])

    sides = {"real": (next(iter(results)), "real")} | {recipe: (recipe, "model") for recipe in results}
    means = [[side, *_cells(figures(r, "paper", whose).mean())] for side, (r, whose) in sides.items()]
    medians = pd.DataFrame({side: figures(r, "measures", w).median() for side, (r, w) in sides.items()}).T
    off = {
        r: f"{sum(a['verdict'] == 'off' for a in each.values())} of {len(each)}"
        for r, each in results.items()
    }
    rows = [[side, *(f"{x:.2f}" for x in row), off.get(side, "")] for side, row in medians.iterrows()]
    return f"{markdown(['Model', *HEADS], means)}\n\n{markdown(['Model', *medians, 'Verdict `off`'], rows)}"
