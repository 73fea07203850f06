"""Scenarios: homes built from the appliances of several models. docs/scenarios.md shows the file."""

import json
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

from cag_runtime.changes import with_changes
from cag_runtime.control.kinds import check_can_hold
from cag_runtime.daily_windows import DailyWindow
from cag_runtime.engine import Model
from cag_runtime.errors import CagError, require
from cag_runtime.house_loads import HouseLoad, Residual, appliances_of
from cag_runtime.housing import Housing
from cag_runtime.loader import load_model
from cag_runtime.loads import Changes, Load
from cag_runtime.mains import Mains
from cag_runtime.model.appliances import RestOfHouse, WholeHouse
from cag_runtime.model.loading import bundled_folder, find_manifest
from cag_runtime.model.schema import from_plain
from cag_runtime.names import UNMETERED, match_name
from cag_runtime.rendering.generators import check_device

ScenarioSource = str | PathLike[str] | Mapping[str, Any]

BUNDLED_SCENARIOS = ("nilm",)
TOWN = "town"  # It lends a scenario with houses whatever that lacks: a library, houses, or their detail.


@dataclass(frozen=True)
class Entry(Changes):
    appliance: str | None = None  # Without it: every appliance of the model.
    model: str | None = None  # A manifest, from the scenario's folder; or a bundled model's name.
    name: str | None = None  # In the output. Without it: the appliance's own.
    count: int = 1
    share: float | None = None  # Without it: the model's own, which is 1 unless it is a population.
    spread: float = 0.0
    one_of: str | None = None  # A home owns at most one of the entries that have the same word here.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(1 <= self.count <= 1000, "count must be from 1 to 1000")
        require(0 <= (self.share or 0) <= 1, "share must be from 0 to 1, as 0.6 for 60% of homes")
        require(0 <= self.spread <= 1, "spread must be from 0 to 1, as 0.1 for 10% between homes")
        alone = self.appliance and self.count == 1 and self.share is not None
        require(self.one_of is None or alone, "one_of needs an appliance and a share, and takes no count")
        require(self.name is None or self.appliance, "a name needs an appliance")
        require(self.name is None or self.name[:1] not in "_", "a name may not be empty or begin with _")


@dataclass(frozen=True)
class Scenario(Mains):
    appliances: tuple[Entry, ...] = ()
    house: str | None = None  # A model of whole houses, which each home's total follows.
    library: str | None = None  # A model whose appliances make up a part of that total.
    control: tuple[DailyWindow, ...] = ()

    def __post_init__(self) -> None:
        require(self.appliances or self.house or self.library, "it lists no appliances, house or library")
        super().__post_init__()


def read_scenario(source: ScenarioSource, device: str) -> tuple[dict[str, Load], Mains]:
    """The loads by name, and the settings of the meter."""
    where = "the scenario" if isinstance(source, Mapping) else str(source)
    try:
        if isinstance(source, Mapping):
            plain, folder = dict(source), Path()
        else:
            path = find_scenario(source)
            plain, folder = _parse(path), path.parent
        scenario = from_plain(Scenario, plain)
        loads = _with_windows(_loads(scenario, folder, device), scenario.control)
        return loads, Mains(scenario.noise_w, scenario.gain, scenario.solar)
    except OSError as error:
        raise CagError(f"cannot read {where}: {error.strerror}") from None
    except ValueError as error:
        raise CagError(f"{where}: {error}") from None


def find_scenario(source: str | PathLike[str]) -> Path:
    """The file at `source`, or the bundled one of that name."""
    if str(source) in BUNDLED_SCENARIOS and not Path(source).is_file():
        return bundled_folder() / f"{source}.toml"
    return Path(source)


def _parse(path: Path) -> Any:
    language, parse = ("JSON", json.loads) if path.suffix.lower() == ".json" else ("TOML", tomllib.loads)
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise CagError(f"it is not valid {language} in UTF-8: {error}") from None


def load_of(model: Model, appliance: str, housing: Housing | None = None) -> Load:
    """In the scenario's houses, if it has any, or else in its model's own."""
    check_device(model.device)
    housing = housing or (Housing(model.house, model) if model.house else None)
    if model.device != "cpu":  # Fail now, not at the first sample, if there is no such device.
        model.sessions(appliance)
    learned = model.manifest.appliances[appliance]
    if isinstance(learned, WholeHouse):
        return HouseLoad(model, appliance, housing=housing)
    if housing and isinstance(learned, RestOfHouse):
        return Residual(model, appliance, housing=housing)
    parent = Load(model, learned.parent) if learned.parent else None
    return Load(model, appliance, parent=parent, housing=housing)


def _loads(scenario: Scenario, folder: Path, device: str) -> dict[str, Load]:
    models: dict[Path, Model] = {}

    def model_of(name: str | None) -> Model:
        """One model for each file, however its path is spelled, so that followers find their parents."""
        path = find_manifest(name, folder)
        if path.resolve() not in models:
            models[path.resolve()] = load_model(path, device)
        return models[path.resolve()]

    housing, library = _library(scenario, model_of)
    named, places = list(library.items()), {name: place for place, name in enumerate(library)}
    taken: dict[str, float] = {}  # By the word of a `one_of`: the shares of its entries so far.
    instances = {load.appliance: count(1) for load in library.values()}  # The next numbers of each appliance.
    for entry in scenario.appliances:
        model = housing.library if housing and entry.model is None else model_of(entry.model)
        known, one_of = list(model.manifest.appliances), _one_of(entry, taken)
        changes = Changes(entry.power_w, entry.rate, entry.stretch)
        for appliance in known if entry.appliance is None else [match_name(entry.appliance, known)]:
            stem, numbers = entry.name or appliance, instances.setdefault(appliance, count())
            load = with_changes(load_of(model, appliance, housing), changes)
            load = replace(load, share=entry.share, spread=entry.spread, one_of=one_of)
            for number in range(1, entry.count + 1):
                name = f"{stem}_{number}" if entry.count > 1 else stem
                if stem in places:  # The first takes the place of the library's own, and its draws.
                    instance = 0 if stem == appliance else next(numbers)
                    named[places.pop(stem)] = name, replace(load, instance=instance)
                else:
                    named.append((name, replace(load, instance=next(numbers))))
    name, times = Counter(name for name, _ in named).most_common(1)[0]
    require(times == 1, f"two appliances are called {name!r}; give one of them a `name`")
    return {name: _with_parent(load, (x for _, x in named)) for name, load in named}


def _one_of(entry: Entry, taken: dict[str, float]) -> tuple[str, float] | None:
    """As `Load.one_of`. It adds the entry's share to those `taken`."""
    if entry.one_of is None:
        return None
    before = taken.get(entry.one_of, 0.0)
    taken[entry.one_of] = before + (entry.share or 0)
    require(taken[entry.one_of] <= 1 + 1e-9, f"the shares of one_of {entry.one_of!r} add up to over 1")
    return entry.one_of, before


def _library(scenario: Scenario, model_of: Callable[[str], Model]) -> tuple[Housing | None, dict[str, Load]]:
    """The scenario's houses, and the loads that make up their watts."""
    if scenario.house is None and scenario.library is None:
        return None, {}
    library = model_of(TOWN if scenario.library is None else scenario.library)
    require(
        appliances_of(library), f"the library {library.manifest.folder} has no appliances; give it as `house`"
    )
    detailed = library if library.house else model_of(TOWN)
    house = detailed.house if scenario.house is None else model_of(scenario.house)
    assert house
    housing = Housing(house, library)
    loads = {name: load_of(library, name, housing) for name in appliances_of(library)}
    return housing, loads | {UNMETERED: load_of(detailed, UNMETERED, housing)}


def _with_windows(loads: dict[str, Load], windows: Iterable[DailyWindow]) -> dict[str, Load]:
    for window in windows:
        name = match_name(window.appliance, loads)
        if window.limit_w is None:
            check_can_hold(name, loads[name])
        loads[name] = replace(loads[name], windows=(*loads[name].windows, window))
    return loads


def _with_parent(load: Load, loads: Iterable[Load]) -> Load:
    """Deal followers out among the home's parents: two monitors may share one desktop."""
    kind = load.parent and load.parent.appliance
    parents = kind and [x for x in loads if x.model is load.model and x.appliance == kind]
    if not parents:
        return load
    parent = parents[load.instance % len(parents)]
    if parent.one_of and not load.one_of:  # It goes to the homes that chose its parent.
        share = min(parent.share or 0, 1 if load.share is None else load.share)
        load = replace(load, one_of=parent.one_of, share=share)
    return replace(load, parent=parent)
