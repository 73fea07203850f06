"""Time and memory of fitting 100 to 10,000 whole houses. Rewrites docs/results/city.md.

python benchmarks/city_speed.py [DATA]
"""

import os
import subprocess
import tempfile
from pathlib import Path

import click
import pandas as pd

from cag_runtime.console import run_command
from cag_runtime.errors import require
from pages import markdown, rewrite

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results" / "city.md"
FITS = ((100, ""), (1000, "--epsilon 2"), (10_000, "--epsilon 2"))  # Homes and options.


def time_fit(meters: Path, weather: Path, options: str) -> list[str]:
    """The seconds of CPU and the most memory of the whole command, reading included."""
    command = ["cag-train", "fit", meters, "--homes", "columns", "--weather", weather, *options.split()]
    command += ["--tz", "Europe/London", "--jobs", "1", "--out", meters.with_name("run")]
    with subprocess.Popen(command) as process:
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, "the fit failed")
    return [f"{usage.ru_utime + usage.ru_stime:.0f}", f"{usage.ru_maxrss / 2**20:.2f}"]


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
def command(data: Path) -> None:
    folder, rows = data / "london", []
    table = pd.concat(map(pd.read_parquet, sorted((folder / "train").glob("*.parquet"))), axis=1)
    for homes, options in FITS:
        with tempfile.TemporaryDirectory() as scratch:
            meters = Path(scratch, "meters")
            meters.mkdir()
            for copy in range(max(homes // table.shape[1], 1)):  # More homes than there are, by scaling them.
                part = table.iloc[:, :homes].add_suffix(f"-{copy}") * (1 + copy / 100)
                part.astype("float32").to_parquet(meters / f"{copy}.parquet")
            figures = time_fit(meters, folder / "weather.csv", options)
        rows.append([f"{homes:,}", f"`{options}`" if options else "None", *figures])
    heads = ["Homes", "Options", "Seconds of CPU", "Peak memory, GB"]
    rewrite(PAGE, {"fits": markdown(heads, rows)})


if __name__ == "__main__":
    run_command(command)
