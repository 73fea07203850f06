"""Time and memory of fitting 100 to 1,000 whole houses. Rewrites docs/results/city.md.

python benchmarks/city_speed.py [DATA]
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import click
import pandas as pd

from cag_runtime.console import run_command
from cag_runtime.model.schema import require
from pages import markdown, rewrite

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results" / "city.md"
# Homes and epochs. Few epochs show how all the rest grows; None is the default.
FITS = ((100, 100), (300, 100), (1000, 100), (100, None), (1000, None))


def time_fit(meters: Path, weather: Path, epochs: int | None) -> list[str]:
    """Seconds, seconds of CPU and the most memory of the whole command, reading included."""
    command = [
        "cag-train",
        "fit",
        meters,
        "--homes",
        "columns",
        "--weather",
        weather,
        "--tz",
        "Europe/London",
    ]
    command += ["--out", meters.with_name(f"run-{epochs}"), *["--epochs", str(epochs)] * bool(epochs)]
    began = time.perf_counter()
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, "the fit failed")
    seconds = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    return [*(f"{x:.0f}" for x in seconds), f"{usage.ru_maxrss / 2**20:.2f}"]


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    folder, rows = data / "london", []
    table = pd.concat(map(pd.read_parquet, sorted((folder / "train").glob("*.parquet"))), axis=1)
    for homes, epochs in FITS:
        with tempfile.TemporaryDirectory() as scratch:
            meters = Path(scratch, "meters.parquet")
            table.iloc[:, :homes].to_parquet(meters)
            rows.append(
                [f"{homes:,}", epochs or "default", *time_fit(meters, folder / "weather.csv", epochs)]
            )
    heads = ["Homes", "Epochs", "Seconds", "Seconds of CPU", "Peak memory, GB"]
    rewrite(PAGE, {"fits": markdown(heads, rows)})


if __name__ == "__main__":
    run_command(command)
