"""Reading a home as fitting, inspecting and evaluating all see it."""

import logging
from dataclasses import replace
from typing import Any

from cag_runtime.model.schema import require
from cag_runtime.scenario import match_name
from cag_training.homes.unmetered import UNMETERED, unmetered
from cag_training.reading import Data, ReadOptions, read
from cag_training.recording import Dataset

log = logging.getLogger(__name__)


def read_home(data: Data, **options: Any) -> Dataset:
    """The appliances in `data` and, where it has a mains channel, `Unmetered`. Logs the reader's notes.

    `options` are the fields of `ReadOptions`. `Unmetered` is the mains less all the plugs, and may be
    chosen among `appliances` like any other.
    """
    if "appliance" in options:  # The keyword that mirrors --appliance to the letter.
        options["appliances"] = options.pop("appliance")
    asked = ReadOptions(**options)
    wanted = not asked.appliances or UNMETERED.casefold() in map(str.casefold, asked.appliances)
    dataset = read(data, replace(asked, appliances=()) if wanted else asked)
    appliances, notes = dataset.appliances, list(dataset.notes)
    if wanted and (rest := unmetered(dataset)):
        appliances = appliances | {UNMETERED: rest}
        notes.append(f"{UNMETERED} is the mains less the plugs: {rest.watts.mean():.0f} W on average")
    if wanted and asked.appliances:
        chosen = {match_name(name, appliances) for name in asked.appliances}
        appliances = {name: recording for name, recording in appliances.items() if name in chosen}
    require(appliances, "the data holds no appliance to learn; it needs a column of watts")
    for name in appliances:
        require(name[:1] not in "_", f"the name {name!r} is empty or begins with _; rename its column")
    for note in notes:
        log.info("%s", note)
    return replace(dataset, appliances=appliances, notes=notes)
