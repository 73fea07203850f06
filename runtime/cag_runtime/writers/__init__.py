"""Writing profiles to files as they are generated. docs/formats.md gives the layouts."""

import logging
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from os import fspath
from pathlib import Path

from cag_runtime.files import new_folder, replacing
from cag_runtime.model.schema import require
from cag_runtime.parallel.dask import map_on_cluster
from cag_runtime.progress import progress
from cag_runtime.request import Request, check_jobs
from cag_runtime.sampler import Sampler
from cag_runtime.writers.csv import write_rows
from cag_runtime.writers.destinations import check_destinations, check_space
from cag_runtime.writers.formats import EVENT_FORMATS, FORMATS, PLOT_FORMATS, Location, Output, choose_output
from cag_runtime.writers.source import Source

__all__ = ["PIPE", "write"]

log = logging.getLogger(__name__)

PIPE = "-"


def write(
    sampler: Sampler,
    request: Request,
    path: Location,
    *,
    format: str | None = None,
    events: Location | None = None,
    plot: Location | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    inputs: Iterable[Location] = (),
) -> list[Path]:
    """Generate `request` into `path`, in bounded memory, and return the paths that were written.

    The ending of `path` picks the format unless `format` does, and "-" is CSV on standard output.
    `events` lists every use, and `plot` draws the first profiles. With the address of a Dask
    `scheduler`, `path` and `events` become folders of shards, but a sum stays one file. No output may
    replace the sampler's models, or any of `inputs`. The files appear once all of them are whole.
    """
    source = Source(sampler, request, check_jobs(jobs), scheduler)
    piped = fspath(path) == PIPE
    require(not piped or format in (None, "csv"), f"only csv can go to a pipe; give {format} a file")
    require(
        not (piped and scheduler) or request.sum, "a cluster cannot write to a pipe; give --out a new folder"
    )
    data = [] if piped else [choose_output(path, FORMATS, format)]
    uses = [] if events is None else [choose_output(events, EVENT_FORMATS)]
    plots = [] if plot is None else [choose_output(plot, PLOT_FORMATS)]
    folders = (uses if request.sum else data + uses) if scheduler else []
    files = [output for output in plots + data + uses if output not in folders]

    read = {
        *map(Path, inputs),
        *(file for load in sampler.loads.values() for model in load.models for file in model.paths),
    }
    check_destinations([output.path for output in files], [output.path for output in folders], read)
    for output in data:
        check_space(output.path, output.format.least_bytes(source))

    with ExitStack() as stack:
        for output in files:
            output.format.write(source, stack.enter_context(replacing(output.path.resolve())))
        if scheduler and folders:
            _write_shards(source, folders, scheduler)
    if piped:
        # A buffer of its own, so that a closed pipe leaves Python nothing to flush at exit.
        with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            write_rows(source, pipe)
    sampler.note_caveats(request)
    return [output.path for output in data + uses + plots]


def _write_shards(source: Source, outputs: list[Output], scheduler: str) -> None:
    """On a Dask cluster, fill each output's folder with `part-<first profile>` files, which sort in order."""
    shards, digits = source.shares(source.request), len(str(source.request.first + source.request.n - 1))

    def write_shard(request: Request) -> None:
        for folder, format in scratch:
            require(
                folder.is_dir(),
                f"a worker cannot see {folder.parent}; write to a folder that all machines share",
            )
            with replacing(folder / f"part-{request.first:0{digits}}{format.endings[0]}") as file:
                format.write(replace(source, request=request), file)

    with ExitStack() as stack:
        scratch = [Output(stack.enter_context(new_folder(x.path.resolve())), x.format) for x in outputs]
        advance = stack.enter_context(progress("Sampling", len(shards), at_once=True))
        for done, _ in enumerate(map_on_cluster(scheduler, write_shard, shards), start=1):
            log.info("Shard %d of %d", done, len(shards))
            advance(1)
