"""Scenarios: homes built from the appliances of several models. docs/sampling.md shows the file."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from cag_runtime.control.kinds import check_can_hold
from cag_runtime.control.windows import DailyWindow
from cag_runtime.errors import CagError
from cag_runtime.loads import Load
from cag_runtime.model.loading import Model, find_manifest
from cag_runtime.model.schema import from_plain, require
from cag_runtime.names import match_name

ScenarioSource = str | PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Entry:
    appliance: str | None = None  # Without it: every appliance of the model.
    model: str | None = None  # A manifest, from the scenario's folder; or a bundled model's name.
    name: str | None = None  # In the output. Without it: the appliance's own.
    count: int = 1
    share: float | None = None  # Without it: the model's own, which is 1 unless it is a population.
    spread: float = 0.0

    def __post_init__(self) -> None:
        require(1 <= self.count <= 1000, "count must be from 1 to 1000")
        require(0 <= (self.share or 0) <= 1, "share must be from 0 to 1, as 0.6 for 60% of homes")
        require(0 <= self.spread <= 1, "spread must be from 0 to 1, as 0.1 for 10% between homes")
        require(self.name is None or self.appliance, "a name needs an appliance")
        require(self.name is None or self.name[:1] not in "_", "a name may not be empty or begin with _")


@dataclass(frozen=True)
class Scenario:
    appliances: tuple[Entry, ...]
    noise_w: float = 0.0  # The standard deviation of the meter's noise on the mains.
    control: tuple[DailyWindow, ...] = ()

    def __post_init__(self) -> None:
        require(self.appliances, "it lists no appliances")
        require(self.noise_w >= 0, "noise_w may not be negative")


def read_scenario(source: ScenarioSource, device: str) -> tuple[dict[str, Load], float]:
    """The loads by name, and the meter's noise."""
    where = "the scenario" if isinstance(source, Mapping) else str(source)
    try:
        if isinstance(source, Mapping):
            plain, folder = dict(source), Path()
        else:
            plain, folder = _parse(Path(source)), Path(source).parent
        scenario = from_plain(Scenario, plain)
        return _with_windows(_loads(scenario, folder, device), scenario.control), scenario.noise_w
    except OSError as error:
        raise CagError(f"cannot read {where}: {error.strerror}") from None
    except ValueError as error:
        raise CagError(f"{where}: {error}") from None


def _parse(path: Path) -> Any:
    language, parse = ("JSON", json.loads) if path.suffix.lower() == ".json" else ("TOML", tomllib.loads)
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise CagError(f"it is not valid {language} in UTF-8: {error}") from None


def _loads(scenario: Scenario, folder: Path, device: str) -> dict[str, Load]:
    paths = {entry.model: find_manifest(entry.model, folder) for entry in scenario.appliances}
    # One model for each file, however its path is spelled, so that followers find their parents.
    models = {path.resolve(): Model.load(path, device) for path in dict.fromkeys(paths.values())}
    loads: dict[str, Load] = {}
    instances: Counter[str] = Counter()
    for entry in scenario.appliances:
        model = models[paths[entry.model].resolve()]
        known = list(model.manifest.appliances)
        for appliance in known if entry.appliance is None else [match_name(entry.appliance, known)]:
            for number in range(1, entry.count + 1):
                name = (entry.name or appliance) + (f"_{number}" if entry.count > 1 else "")
                require(name not in loads, f"two appliances are called {name!r}; give one of them a `name`")
                loads[name] = Load(model, appliance, instances[appliance], 0, entry.share, entry.spread)
                instances[appliance] += 1
    return {name: _with_parent(load, loads.values()) for name, load in loads.items()}


def _with_windows(loads: dict[str, Load], windows: Iterable[DailyWindow]) -> dict[str, Load]:
    for window in windows:
        name = match_name(window.appliance, loads)
        if window.limit_w is None:
            check_can_hold(name, loads[name])
        loads[name] = replace(loads[name], windows=(*loads[name].windows, window))
    return loads


def _with_parent(load: Load, loads: Iterable[Load]) -> Load:
    """Deal followers out among the home's parents: two monitors may share one desktop."""
    following = load.model.manifest.appliances[load.appliance].following
    if not following:
        return load
    parents = [x.instance for x in loads if x.model is load.model and x.appliance == following.parent]
    return replace(load, parent_instance=parents[load.instance % len(parents)] if parents else 0)
