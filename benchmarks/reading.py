"""Time and peak memory of reading 10-second data for 20 appliances, at growing sizes.

python benchmarks/reading.py [--days 36.5 --days 365] [--format csv]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from cag_training.reading import ReadOptions, read_all

APPLIANCES = 20
FORMATS = ("csv", "european-csv", "parquet")


def write_recording(path: Path, days: float, form: str) -> None:
    """Appliances that draw a noisy power half of the time, and a standby level otherwise."""
    rng, rows = np.random.default_rng(0), round(days * 8640)
    columns = {"time": pd.date_range("2023-01-01", periods=rows, freq="10s", unit="s")}
    for number in range(APPLIANCES):
        on = np.arange(rows) // (60 + 7 * number) % 2
        columns[f"Plug {number}"] = np.where(on, rng.normal(100 * (number + 1), 5, rows).round(1), 0.5)
    table = pd.DataFrame(columns)
    if form == "parquet":
        table.to_parquet(path)
    elif form == "csv":
        pyarrow.csv.write_csv(pa.table(table), path)
    else:
        table.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", index=False)


def measure(path: Path) -> tuple[int, float, float, float]:
    """Values read, seconds, CPU seconds, and the process's peak memory in GB."""
    wall, cpu = time.perf_counter(), time.process_time()
    (dataset,) = read_all(path, ReadOptions()).values()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return sum(recording.steps for recording in dataset.appliances.values()), wall, cpu, peak / 1e9


@click.command(help=__doc__)
@click.option("--days", type=float, multiple=True, default=(36.5, 109.5, 365))
@click.option("--format", "forms", type=click.Choice(FORMATS), multiple=True, default=FORMATS)
def main(days: tuple[float, ...], forms: tuple[str, ...]) -> None:
    print("| Format | Days | File MB | Values | Seconds | CPU seconds | Peak GB |\n" + "|---" * 7 + "|")
    # A fresh process for each task, so that each peak is its own.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for form in forms:
            path = Path(folder, f"home.{form.split('-')[-1]}")
            for length in days:
                pool.submit(write_recording, path, length, form).result()
                values, wall, cpu, peak = pool.submit(measure, path).result()
                size = path.stat().st_size / 1e6
                print(
                    f"| {form} | {length:g} | {size:.0f} | {values:,} | {wall:.1f} | {cpu:.1f} | {peak:.2f} |"
                )


if __name__ == "__main__":
    main()
