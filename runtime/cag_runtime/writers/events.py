"""The list of uses, as CSV: by appliance, then by profile, then by time."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.parallel import map_on_cores
from cag_runtime.progress import progress
from cag_runtime.request import Request
from cag_runtime.writers import text
from cag_runtime.writers.names import spreadsheet_text, stored_names
from cag_runtime.writers.source import Source

HEADER = ("profile", "appliance", "start", "end", "energy_wh")


def write(source: Source, file: BinaryIO) -> None:
    request, loads = replace(source.request, sum=False), source.sampler.loads
    periods_s = request.period_s, *(loads[name].period_ms / 1000 for name in request.appliances)
    unit = "ms" if any(seconds % 1 for seconds in (request.origin_s, *periods_s)) else "s"
    controlled = any(loads[name].windows for name in request.appliances)
    amounts = ["energy_wh", *["waited_s", "unmet_wh"] * controlled]

    def timestamps(seconds: Floats) -> text.Field:
        ms = round(request.origin_s * 1000) + np.rint(seconds * 1000).astype(np.int64)
        return text.timestamps(ms.astype("datetime64[ms]").astype(f"datetime64[{unit}]"), request.tz)

    def lines(part: Request) -> bytes:
        ((name, uses),) = source.sampler.events(part).items()
        advance(part.values)
        if not len(uses.profile):
            return b""
        who = text.integers(uses.profile), text.strings([text.cells([names[name]])])
        when = timestamps(uses.start_s), timestamps(uses.end_s)
        how_much = (text.decimals(getattr(uses, x)) for x in amounts)
        return text.packed(text.lines([*who, *when, *how_much]), source.ending)

    names = stored_names(request.appliances, spreadsheet_text)
    alone = [replace(request, appliances=(name,)) for name in names]
    parts = (part for x in alone for part in x.split(max(source.part_rows(x), x.steps)))  # Whole profiles.
    file.write(text.packed(text.cells([*HEADER, *amounts[1:]]) + b"\n", source.ending))
    with progress("Listing uses", request.values) as advance:
        file.writelines(map_on_cores(source.jobs, lines, zip(parts)))
