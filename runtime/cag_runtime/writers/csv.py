"""CSV, plain or gzipped. Watts are rounded to the milliwatt."""

from typing import BinaryIO

import numpy as np

from cag_runtime.profiles import Profiles
from cag_runtime.writers import text
from cag_runtime.writers.names import spreadsheet_text
from cag_runtime.writers.source import Source

PART_ROWS = 2**18  # Fewer than other formats take, as text is bulky.
PAGE_ROWS = 8000  # Formatted at once, so that they stay in the processor's cache.


def write(source: Source, file: BinaryIO) -> None:
    origin = text.strings([text.cells([source.request.seed, source.sampler.identity[:12]])])

    def encode(part: Profiles) -> bytes:
        request, columns = part.request, source.columns(part)
        times, rows, pages = text.timestamps(part.times, request.tz), request.rows * request.steps, []
        for at in range(0, rows, PAGE_ROWS):
            profile, step = np.divmod(np.arange(at, min(at + PAGE_ROWS, rows)), request.steps)
            when, watts = [x[step] for x in times], (text.decimals(x[at : at + PAGE_ROWS]) for x in columns)
            pages.append(text.lines([text.integers(profile + request.first), when, *watts, origin]))
        return text.packed(b"".join(pages), source.ending)

    header = ["profile", "time", *source.column_names(spreadsheet_text), "seed", "model"]
    file.write(text.packed(text.cells(header) + b"\n", source.ending))
    file.writelines(
        source.parts(encode, source.request.split(min(source.part_rows(source.request), PART_ROWS)))
    )
