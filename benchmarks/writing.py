"""Time and peak memory of `cag-sample` in each format, at the usual size and at ten times that.

Each size is written as many one-day profiles, and as one long profile. Needs Linux or macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cag_runtime import Sampler
from cag_runtime.writers.formats import FORMATS

MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


def measure(arguments):
    """CPU seconds and peak bytes of one run of the command."""
    command = [sys.executable, "-c", "from cag_runtime.cli import main; main()", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * MAXRSS_BYTES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, nargs="+", default=[1000, 10_000], help="household-days")
    parser.add_argument("--formats", nargs="+", choices=list(FORMATS), default=list(FORMATS))
    parser.add_argument("--shapes", nargs="+", choices=["many", "long"], default=["many", "long"])
    parser.add_argument("--events", action="store_true", help="also list the uses")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--folder", help="where to write; the default sizes need 10 GB there")
    options = parser.parse_args()
    day_values = Sampler.load().request(1, "1d").values

    print("| Format | Profiles | Days each | File (MB) | CPU (s) | M values per CPU-s | Peak memory (MB) |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for format in options.formats:
        for shape in options.shapes:
            for size in options.days:
                n, days = (size, 1) if shape == "many" else (1, size)
                with tempfile.TemporaryDirectory(dir=options.folder) as folder:
                    out, events = Path(folder, "profiles"), ["--events", Path(folder, "uses.csv")]
                    wanted = ["--n", n, "--duration", f"{days}d", "--seed", 0, "--jobs", options.jobs]
                    seconds, peak = measure(
                        [*wanted, "--out", out, "--format", format, *events * options.events]
                    )
                    print(
                        f"| {format} | {n:,} | {days:,} | {out.stat().st_size / 1e6:,.0f} | {seconds:.1f} "
                        f"| {size * day_values / seconds / 1e6:.0f} | {peak / 1e6:.0f} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
