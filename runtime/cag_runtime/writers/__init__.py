"""Writing profiles to files as they are generated. docs/formats.md gives the layouts."""

import logging
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from os import fspath
from pathlib import Path

from cag_runtime.caveats import note_caveats
from cag_runtime.errors import require
from cag_runtime.files import replacing
from cag_runtime.parallel import map_on_cluster
from cag_runtime.progress import progress
from cag_runtime.request import Request, check_jobs
from cag_runtime.sampler import Sampler
from cag_runtime.writers import csv
from cag_runtime.writers.destinations import check_destinations, check_space
from cag_runtime.writers.formats import EVENT_FORMATS, FORMATS, PLOT_FORMATS, Location, Output, choose_output
from cag_runtime.writers.source import Source

__all__ = ["PIPE", "write"]

log = logging.getLogger(__name__)

PIPE = "-"
SHARD_VALUES = 2**27  # At the model's period: the work that a lost worker costs.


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
    source = Source(sampler, request, jobs=check_jobs(jobs), scheduler=scheduler)
    piped = fspath(path) == PIPE
    require(not piped or format in (None, "csv"), f"only csv can go to a pipe; give {format} a file")
    require(not (piped and scheduler) or request.sum, "a cluster cannot write to a pipe; give --out a folder")
    data = [] if piped else [choose_output(path, FORMATS, format)]
    uses = [] if events is None else [choose_output(events, EVENT_FORMATS)]
    plots = [] if plot is None else [choose_output(plot, PLOT_FORMATS)]
    folders = (uses if request.sum else data + uses) if scheduler else []
    files = [output for output in plots + data + uses if output not in folders]

    models = {model for load in sampler.loads.values() for model in load.models}
    read = {*map(Path, inputs), *(file for model in models for file in model.paths)}
    check_destinations([file for file, _ in files], [folder for folder, _ in folders], read)
    for file, kind in data:
        row_bytes = (len(request.names) + len(source.derived)) * kind.value_bytes + kind.row_bytes
        check_space(file, request.rows * request.steps * row_bytes)

    with ExitStack() as stack:
        for file, kind in files:
            kind.write(source, stack.enter_context(replacing(file.resolve())))
        if scheduler and folders:
            scratch = [(stack.enter_context(replacing(folder.resolve())), kind) for folder, kind in folders]
            _write_shards(source, scratch, scheduler)
    if piped:
        # A buffer of its own, so that a closed pipe leaves Python nothing to flush at exit.
        with open(sys.stdout.fileno(), "wb", closefd=False) as pipe:
            csv.write(source, pipe)
    note_caveats(sampler.loads, request)
    return [file for file, _ in data + uses + plots]


def _write_shards(source: Source, folders: list[Output], scheduler: str) -> None:
    """On a Dask cluster, make each output's folder, of `part-<first profile>` files that sort in order."""
    whole = replace(source.request, sum=False)
    profile_values = whole.values / whole.n * whole.period_s / source.sampler.period_s
    profiles = max(min(-(-whole.n // 16), int(SHARD_VALUES / profile_values)), 1)  # Even few are shared out.
    shards, digits = list(whole.split(profiles * whole.steps)), len(str(whole.first + whole.n - 1))

    def write_shard(shard: Request) -> None:
        for folder, kind in folders:
            require(folder.is_dir(), f"a worker cannot see {folder.parent}; write where all machines can")
            with replacing(folder / f"part-{shard.first:0{digits}}{kind.endings[0]}") as file:
                kind.write(replace(source, request=shard), file)

    for folder, _ in folders:
        folder.mkdir()
    with progress("Sampling", len(shards), at_once=True) as advance:
        for done, _ in enumerate(map_on_cluster(scheduler, write_shard, zip(shards)), start=1):
            log.info("Shard %d of %d", done, len(shards))
            advance(1)
    for unfinished in [file for folder, _ in folders for file in folder.glob(".*.part")]:
        unfinished.unlink()  # Its worker was killed.
