"""Writing on a Dask cluster: each task writes some profiles as a file of their own."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from cag_runtime.errors import CagError
from cag_runtime.files import new_folder, replacing
from cag_runtime.parallel.dask import map_on_cluster
from cag_runtime.parallel.shares import shares
from cag_runtime.progress import progress
from cag_runtime.writers.formats import Output
from cag_runtime.writers.source import Source

log = logging.getLogger(__name__)


def write_shards(source: Source, outputs: list[Output], scheduler: str) -> None:
    """Fill each output's folder with `part-<first profile>` files, whose names sort in order."""
    shards = shares(source.sampler, source.request)
    with ExitStack() as stack:
        scratch = [Output(stack.enter_context(new_folder(x.path.resolve())), x.format) for x in outputs]
        task = partial(_write_shard, source, scratch)
        advance = stack.enter_context(progress("Sampling", len(shards), at_once=True))
        for done, _ in enumerate(map_on_cluster(scheduler, task, shards), start=1):
            log.info("Shard %d of %d", done, len(shards))
            advance(1)


def _write_shard(source: Source, outputs: list[Output], first: int, n: int) -> None:
    digits = len(str(source.request.first + source.request.n - 1))
    shard = replace(source, request=replace(source.request, first=first, n=n))
    for folder, format in outputs:
        if not folder.is_dir():
            raise CagError(f"a worker cannot see {folder.parent}; write to a folder that all machines share")
        with replacing(folder / f"part-{first:0{digits}}{format.endings[0]}") as scratch:
            format.write(shard, scratch)
