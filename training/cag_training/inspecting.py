"""Inspecting data without fitting it: what was read, and each appliance's route, schedule and clusters."""

from dataclasses import asdict
from typing import Any, Unpack

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from cag_runtime.progress import progress
from cag_training.homes.loading import read_homes
from cag_training.homes.survey import Role
from cag_training.keywords import Names, ReadKeywords
from cag_training.paper.clustering import ShapeClusterer
from cag_training.paper.routing import PaperRouter
from cag_training.reading import Data
from cag_training.reading.notes import counted
from cag_training.recipes import Settings
from cag_training.recording import Dataset, Recording
from cag_training.uses.routing import Routing
from cag_training.windows import PAPER_STEPS, cut_windows


def inspect(
    data: Data,
    *,
    recipe: str = "default",
    seed: int = 0,
    epochs: int | None = None,
    segment_length: int | None = None,
    clusters: bool = True,
    continuous: Names = (),
    intermittent: Names = (),
    **options: Unpack[ReadKeywords],
) -> dict[str, Any]:
    """Plain data, which docs/fitting.md describes. The keywords are those of `fit`."""
    settings = Settings(recipe, seed, epochs, segment_length, clusters, continuous, intermittent)
    homes = list(read_homes(data, **options).values())
    return {
        "recipe": settings.recipe,
        "homes": len(homes),
        "notes": homes[0].notes,
        "columns": {header: asdict(column) for header, column in homes[0].columns.items()},
        "weather": _describe_weather(homes),
        "appliances": _describe_home(homes[0], settings) if len(homes) == 1 else _summarise(homes),
    }


def _describe_home(home: Dataset, settings: Settings) -> dict[str, Any]:
    routings = settings.route(home.appliances)
    appliances = {}
    # One thread, as in `fit`, so that both find the same clusters.
    with threadpool_limits(1), progress("Inspecting", len(home.appliances)) as advance:
        roles = settings.method.survey(home.appliances, routings, home.daily_weather)
        for name, recording in home.appliances.items():
            appliances[name] = _describe(recording, routings[name], roles[name], settings)
            advance(1)
    return appliances


def _summarise(homes: list[Dataset]) -> dict[str, Any]:
    """Each appliance over the homes that have it. Hours and watts are those of a home."""
    summary = {}
    for name in dict.fromkeys(name for home in homes for name in home.appliances):
        recordings = [home.appliances[name] for home in homes if name in home.appliances]
        means = [recording.watts.mean(dtype=float) for recording in recordings]
        summary[name] = {
            "homes": len(recordings),
            "period_s": recordings[0].period_s,
            "hours": float(np.mean([recording.hours for recording in recordings])),
            "mean_w": float(np.mean(means)),
            **{f"p{share}_w": float(np.percentile(means, share)) for share in (10, 50, 90)},
            "max_w": float(max(recording.watts.max() for recording in recordings)),
        }
    return summary


def _describe_weather(homes: list[Dataset]) -> dict[str, Any] | None:
    known = [home.weather for home in homes if home.weather]
    if not known:
        return None
    degrees = np.concatenate([weather.temperature_c for weather in dict.fromkeys(known)])
    statistics = {"min_c": degrees.min(), "mean_c": degrees.mean(), "max_c": degrees.max()}
    return {"homes": len(known)} | {key: float(value) for key, value in statistics.items()}


def _describe(
    recording: Recording, routing: Routing, role: Role | None, settings: Settings
) -> dict[str, Any]:
    watts, by_paper = recording.watts, PaperRouter()(recording)
    sizes = np.bincount(settings.method.cluster(recording, routing, settings.seed).labels)
    return {
        "period_s": recording.period_s,
        "hours": recording.hours,
        "stretches": len(recording.stretches),
        "mean_w": float(watts.mean(dtype=float)),
        "max_w": float(watts.max()),
        "route": routing.route,
        **_describe_schedule(role),
        "segments": int(sizes.sum()),
        "clusters": len(sizes),
        "cluster_sizes": sizes.tolist(),
        "routing": routing.statistics,
        "paper": {"route": by_paper.route, **by_paper.statistics},
        "sweep": _sweep(recording, settings),
    }


def _describe_schedule(role: Role | None) -> dict[str, Any]:
    """The paper's recipes give an appliance no role: they draw windows, and look for no uses."""
    if role is None:
        return {"schedule": "windows", "follows": None, "uses": None}
    usage, lead = role.usage, role.lead
    uses = len(usage.uses) + (len(lead.companions) if lead else 0)
    return {
        "schedule": usage.rhythm,
        "follows": lead.parent if lead else None,
        "uses": None if usage.rhythm == "steady" else uses,
    }


def _sweep(recording: Recording, settings: Settings) -> dict[str, Any]:
    """Table 4: the silhouette of k-means at each K, against that of the zero/non-zero split."""
    windows = cut_windows(recording, settings.segment_length or PAPER_STEPS)
    sweep = ShapeClusterer().sweep(windows, settings.seed)
    k = int(sweep.labels.max()) + 1
    score, split = sweep.silhouettes.get(k), sweep.zero_split
    strategy = None if score is None else "k-means"
    if split is not None and (score is None or split > score):
        strategy, k, score = "zero split", 2, split
    return {
        "windows": len(windows),
        "length": windows.shape[1],
        **{f"k{count}": value for count, value in sweep.silhouettes.items()},
        "zero_split": split,
        "strategy": strategy,
        "k": k,
        "silhouette": score,
    }


def _rows(result: dict[str, Any]) -> pd.DataFrame:
    """A row per appliance. A nested key is named like `sweep.k2`."""
    table = pd.json_normalize([{"appliance": name} | own for name, own in result["appliances"].items()])
    return table.set_index("appliance").astype({"uses": "Int64"} if "uses" in table else {})


def format_csv(result: dict[str, Any]) -> str:
    return _rows(result).to_csv(lineterminator="\n").rstrip("\n")


def format_tables(result: dict[str, Any]) -> str:
    rows = _rows(result).rename_axis(None)
    sections = {  # Each title, and a pattern for the keys of its table.
        f"What was read of {counted(result['homes'], 'home')}": r"^(homes|period_s|hours|stretches|\w+_w)$",
        f"The {result['recipe']} recipe": r"^(route|schedule|follows|uses|segments|clusters)$|^routing\.",
        "The paper's routing, Eq. 1-2": r"^paper\.",
        "The paper's sweep, Table 4: silhouettes of windows by K": r"^sweep\.",
    }
    columns = pd.DataFrame(result["columns"]).T
    if result["homes"] > 1:  # A row for each verdict.
        columns = columns.fillna("").value_counts(sort=False).reset_index(name="columns").set_index("meaning")
    tables = {
        "What each column was taken for": columns,
        "The temperature outdoors": pd.DataFrame(result["weather"], [""]),
        **{title: rows.filter(regex=keys) for title, keys in sections.items()},
    }
    return "\n\n".join(f"{title}\n{_as_text(x)}" for title, x in tables.items() if not x.empty)


def _as_text(table: pd.DataFrame) -> str:
    """Thresholds are the same in every row, and are left to JSON and CSV."""
    table = table.rename(columns=lambda key: key.split(".")[-1]).filter(regex="^(?!threshold_)")
    return table.astype(object).fillna("-").to_string(float_format="{:.2f}".format)
