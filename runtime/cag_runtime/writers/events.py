"""The list of uses, as CSV: by appliance, then by profile, then by time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.events import Events, events_of
from cag_runtime.progress import Advance, progress
from cag_runtime.request import Request
from cag_runtime.writers import text
from cag_runtime.writers.csv import compress
from cag_runtime.writers.names import spreadsheet_text, stored_names
from cag_runtime.writers.source import PART_ROWS, Source, split

HEADER = ("profile", "appliance", "start", "end", "energy_wh")


def write_events(source: Source, path: Path, pack: Callable[[bytes], bytes] = bytes) -> None:
    request = source.request
    alone = {name: _at_own_period(source, name) for name in request.appliances}
    unit = "ms" if request.origin_s % 1 or any(x.period_s % 1 for x in alone.values()) else "s"

    def timestamps(seconds: Floats) -> text.Field:
        ms = round(request.origin_s * 1000) + np.rint(seconds * 1000).astype(np.int64)
        return text.timestamps(ms.astype("datetime64[ms]").astype(f"datetime64[{unit}]"), request.tz)

    # The column is there only under control.
    controlled = any(source.sampler.loads[name].windows for name in request.appliances)
    with path.open("wb") as file, progress("Listing uses", sum(x.values for x in alone.values())) as advance:
        file.write(pack(text.cells([*HEADER, *["waited_s"] * controlled]) + b"\n"))
        for name, stored in stored_names(request.appliances, spreadsheet_text).items():
            for uses in _uses(source, alone[name], advance):
                who = text.integers(uses.profile), text.cells([stored])
                when = timestamps(uses.start_s), timestamps(uses.end_s)
                amounts = map(text.decimals, [uses.energy_wh, *[uses.waited_s] * controlled])
                file.write(pack(text.lines([*who, *when, *amounts])))


def write_events_gz(source: Source, path: Path) -> None:
    write_events(source, path, compress)


def _at_own_period(source: Source, name: str) -> Request:
    """The request for one appliance in its own steps, so that no step lies in two of its parts."""
    load = source.sampler.loads[name]
    own = source.request.span
    if not load.windows or own.clock.step > load.period_ms:  # Control also acts on steps finer than its own.
        own = load.own_steps(own)
    period_s, steps = own.clock.step / 1000, own.hi - own.lo
    return replace(
        source.request, appliances=(name,), period_s=period_s, offset=own.lo, steps=steps, sum=False
    )


def _uses(source: Source, request: Request, advance: Advance) -> Iterator[Events]:
    """One appliance's uses, some at a time. A use that runs from one part into the next stays one."""
    name = request.appliances[0]
    load = source.sampler.loads[name]
    if load.windows:  # By whole profiles, since uses that waited may touch and still be two.
        parts = split(request, max(PART_ROWS, request.steps))
        found = source.map(lambda part: source.sampler.events(part)[name], parts, advance)
        yield from (uses for uses in found if len(uses.profile))
        return
    last = None  # The final use of a part is held back, as the next part may continue it.
    for uses in source.map(lambda part: events_of(load, part.span), split(request, PART_ROWS), advance):
        if last is not None:
            uses = Events._make(map(np.concatenate, zip(last, uses, strict=True))).joined()
        if len(uses.profile) > 1:
            yield Events._make(column[:-1] for column in uses)
        last = Events._make(column[-1:].copy() for column in uses)
    if last is not None and len(last.profile):
        yield last
