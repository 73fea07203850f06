"""Reading homes as fitting, inspecting and evaluating all see them: the plugs, and the rest of the mains."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.errors import require
from cag_runtime.names import UNMETERED, match_name, same_name
from cag_training.reading import Data, ReadOptions, read_all
from cag_training.reading.notes import counted
from cag_training.recording import Dataset, Recording, recorded_steps, with_samples

log = logging.getLogger(__name__)
LEAST_UNMETERED = 0.01  # Of the mains' energy. Below it, the mains is just the sum of the plugs.
LEAST_COMPLETE = 0.5  # If this share of the mains has every plug beside it, only that part is used.


def read_homes(data: Data, **options: Any) -> dict[str, Dataset]:
    """Each home's appliances and, where it has a mains, `Unmetered`. Logs the reader's notes.

    `options` are the fields of `ReadOptions`; without `homes`, there is one. All homes share one period,
    origin and zone, and the same notes, files and columns. `Unmetered` is the mains less all the plugs, and
    may be chosen among `appliances` like any other. A home that has none of those chosen is left out.
    """
    if "appliance" in options:  # The keyword that mirrors --appliance to the letter.
        options["appliances"] = options.pop("appliance")
    asked = ReadOptions(**options)
    plugs = tuple(name for name in asked.appliances if same_name(name) != same_name(UNMETERED))
    names: tuple[str, ...] = ()  # Still to be chosen after reading.
    if asked.homes == "columns":  # Each is a mains, so that other names can only choose among the homes.
        homes = _with_unmetered(read_all(data, replace(asked, appliances=plugs)))
    elif plugs and plugs == asked.appliances:
        homes = read_all(data, asked)
    else:
        homes, names = _with_unmetered(read_all(data, replace(asked, appliances=()))), asked.appliances
    known = list(dict.fromkeys(name for home in homes.values() for name in home.appliances))
    chosen = {match_name(name, known) for name in names} or set(known)
    require(chosen, "the data holds no appliance to learn; it needs a column of watts")
    for name in chosen:
        require(name[:1] not in "_", f"the name {name!r} is empty or begins with _; rename its column")
    for note in next(iter(homes.values())).notes:
        log.info("%s", note)
    return {
        home: replace(dataset, appliances=own)
        for home, dataset in homes.items()
        if (own := {name: recording for name, recording in dataset.appliances.items() if name in chosen})
    }


def _with_unmetered(homes: dict[str, Dataset]) -> dict[str, Dataset]:
    rests = {home: rest for home, dataset in homes.items() if (rest := unmetered(dataset))}
    notes = list(next(iter(homes.values())).notes)
    if rests:
        mean_w = np.mean([rest.watts.mean() for rest in rests.values()])
        where = f" in {counted(len(rests), 'home')}" if len(homes) > 1 else ""
        notes.append(f"{UNMETERED} is the mains less the plugs: {mean_w:.0f} W on average{where}")
    return {
        home: replace(
            dataset,
            appliances=dataset.appliances | ({UNMETERED: rests[home]} if home in rests else {}),
            notes=notes,
        )
        for home, dataset in homes.items()
    }


def unmetered(dataset: Dataset) -> Recording | None:
    """The mains less the plugs. Its mean and theirs add up to the mains', whenever each was recorded."""
    mains, plugs = dataset.mains, list(dataset.appliances.values())
    if mains is None or UNMETERED in dataset.appliances:
        return None
    if not plugs:
        return replace(mains, name=UNMETERED)
    steps, rest = recorded_steps(mains), mains.watts
    whole_w = rest.mean(dtype=float)
    rest_w = whole_w - sum(plug.watts.mean(dtype=float) for plug in plugs)
    if rest_w <= LEAST_UNMETERED * whole_w:
        return None
    complete = np.ones(len(steps), bool)
    for plug in plugs:
        own = recorded_steps(plug)
        places = np.searchsorted(own, steps).clip(None, len(own) - 1)
        recorded = own[places] == steps
        rest[recorded] -= plug.watts[places[recorded]]
        complete &= recorded
    # Where a plug is missing, its appliance is still in the rest. That matters less than losing most days.
    if complete.mean() >= LEAST_COMPLETE:
        steps, rest = steps[complete], rest[complete]
    pieces = np.split(rest, np.flatnonzero(np.diff(steps) > 1) + 1)
    rest = np.concatenate([_without_negatives(piece) for piece in pieces])
    found_w = rest.mean(dtype=float)
    rest = rest * np.float32(rest_w / found_w) if found_w else rest + np.float32(rest_w)
    return with_samples(replace(mains, name=UNMETERED), steps, rest)


def _without_negatives(watts: Floats) -> Floats:
    """A plug that reports before the mains does leaves a dip below zero: hold the level before it."""
    last_good = np.maximum.accumulate(np.where(watts >= 0, np.arange(len(watts)), 0))
    return watts[last_good].clip(0)
