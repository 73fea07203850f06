"""Parquet: the columns of the CSV at full precision, and the metadata in its schema."""

from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cag_runtime.profiles import Profiles
from cag_runtime.writers.source import Source


def write(source: Source, file: BinaryIO) -> None:
    watts = source.column_names()
    schema = pa.schema(
        [
            pa.field("profile", pa.int64(), nullable=False),
            pa.field("time", pa.timestamp("ms", source.request.tz), nullable=False),
            *(pa.field(name, pa.float32(), nullable=False) for name in watts),
        ],
        {key: str(value) for key, value in source.metadata.items()} | {"format": "cag-profiles"},
    )

    def encode(part: Profiles) -> pa.Table:
        request = part.request
        profile = np.arange(request.first, request.first + request.rows).repeat(request.steps)
        time = np.tile(part.times.astype("datetime64[ms]"), request.rows)
        return pa.table([profile, time, *source.columns(part)], schema=schema)

    # Generated watts seldom repeat, so building a dictionary of them would only cost time.
    with pq.ParquetWriter(file, schema, use_dictionary=False, write_statistics=["profile", "time"]) as writer:
        for table in source.parts(encode):
            writer.write_table(table)
