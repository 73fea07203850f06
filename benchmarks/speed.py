"""Throughput and latency of every interface, beside NumPy and peers. Rewrites docs/results/speed.md.

python benchmarks/speed.py [DATA] [--only PART]... [--scale SHARE]

Needs the `bench` extra, and an otherwise idle machine. Only the part `training` reads DATA.
"""

import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import click
import joblib
import numpy as np

from cag_runtime import Sampler
from cag_runtime.console import run_command
from cag_runtime.writers import write
from pages import markdown, rewrite
from speed_parts import peers
from speed_parts.stages import shares
from speed_parts.timing import RATE_HEADS, duration, normals, once, process, rate_row, side_by_side, together

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results" / "speed.md"
TIMED_START = """
import time, cag_runtime
began = time.perf_counter()
sampler = cag_runtime.Sampler.load()
loaded = time.perf_counter()
sampler.sample(seed=0)
print(loaded - began, time.perf_counter() - loaded)
"""
YARDSTICK = "NumPy draws float32 normals"


class Setting(NamedTuple):
    data: Path
    scratch: Path
    scale: float

    def homes(self, full: int) -> int:
        return max(round(full * self.scale), 1)


def rates(works: dict[str, peers.Work], rounds: int, scratch: Path | None = None) -> str:
    values = max(count for _, count in works.values())
    works = {YARDSTICK: (normals(values), values)} | works
    seconds = side_by_side({name: call for name, (call, _) in works.items()}, rounds, values, scratch)
    yardstick = values / np.median(seconds[YARDSTICK])
    return markdown(RATE_HEADS, [rate_row(name, works[name][1], seconds[name], yardstick) for name in works])


def sampled(sampler: Sampler, n: int, span: str, **options: Any) -> peers.Work:
    """Its values are counted at the model's own period, whatever `options` keep of them."""
    return partial(sampler.sample, n, span, seed=0, **options), sampler.request(n, span).values


def sampling(setting: Setting) -> str:
    home, uvic, n = Sampler.load(), Sampler.load("uvic"), setting.homes(1000)
    works = {
        f"`household`: {n:,} homes for a day": sampled(home, n, "1d"),
        "the same, as means of a minute": sampled(home, n, "1d", period=60),
        "the same, only their totals": sampled(home, n, "1d", total=True),
        "the same, only their sum": sampled(home, n, "1d", sum=True),
        "`household`: one home for a year": sampled(home, 1, "1y"),
        f"`uvic`: {n:,} homes for a day": sampled(uvic, n, "1d"),
        f"`uvic`: {n:,} homes for an hour": sampled(uvic, n, "1h"),
        f"RAMP {version('rampdemand')}": peers.ramp(),
    }
    return rates(works, 5)


def latency(_: Setting) -> str:
    home, uvic, seeds = Sampler.load(), Sampler.load("uvic"), iter(range(10**6))
    calls: dict[str, Callable[[], object]] = {
        "`household`: one home for a day": lambda: home.sample(1, "1d", seed=next(seeds)),
        "`uvic`: one home for an hour": lambda: uvic.sample(1, "1h", seed=next(seeds)),
    }
    seconds = side_by_side(calls, 100, 0, None)
    fresh = [
        subprocess.check_output([sys.executable, "-c", TIMED_START], stderr=subprocess.DEVNULL)
        for _ in range(7)
    ]
    loads, firsts = np.array([line.split() for line in fresh], float).T
    seconds |= {"`Sampler.load()` in a new process": loads, "Its first home, which opens the graphs": firsts}
    rows = [[name, duration(np.median(times)), duration(times.max())] for name, times in seconds.items()]
    return markdown(["Work", "Median", "Slowest"], rows)


def years(setting: Setting) -> str:
    london, town, pumps = map(Sampler.load, ("london", "town", "heatpump"))
    many, few = map(setting.homes, (1000, 200))
    totals = {"period": "15min", "total": True}
    calls = {
        f"`london`: {many:,} homes": sampled(london, many, "365d")[0],
        f"`town`: the totals of {few} homes at 15 min": sampled(town, few, "365d", **totals)[0],
        f"`heatpump`: {few} pumps": sampled(pumps, few, "365d")[0],
    }
    seconds = side_by_side(calls, 2, london.request(many, "365d").values, None)
    found = [(name, seconds[name].min(), n) for name, n in zip(calls, (many, few, few), strict=True)]
    if find_spec("richardsonpy"):
        found.append((f"richardsonpy {version('richardsonpy')}: one home, once", once(peers.richardson()), 1))
    rows = [[name, duration(best), duration(best / n)] for name, best, n in found]
    return markdown(["Work, for a year", "At best", "Per home"], rows)


def stages(setting: Setting) -> str:
    home, n = Sampler.load(), setting.homes(1000)
    many, one = (shares(sampled(home, homes, "1d")[0], rounds) for homes, rounds in ((n, 3), (1, 50)))
    rows = [[stage, f"{many[stage]:.0%}", f"{one[stage]:.0%}"] for stage in many]
    return markdown(["Stage, for a day", f"{n:,} homes", "One home"], rows)


def cores(setting: Setting) -> str:
    home, n = Sampler.load(), setting.homes(3000)

    def command(n: int, jobs: int, out: str, *options: object) -> Callable[[], object]:
        path = setting.scratch / out
        return process("cag-sample", "--seed", 0, "--n", n, "--jobs", jobs, "--out", path, *options)

    works = {
        f"`sample`, {n:,} homes": lambda jobs: sampled(home, n, "1d", jobs=jobs)[0],
        f"`cag-sample`, {2 * n:,} homes to npz": lambda jobs: command(2 * n, jobs, "many.npz"),
        f"For comparison: two commands of {n:,} homes, in turn and at once": lambda jobs: together(
            [command(n, 1, f"{half}.npz") for half in (1, 2)], jobs
        ),
    }
    rows = []
    for name, work in works.items():
        calls = {"one": work(1), "two": work(2)}
        one, two = side_by_side(calls, 2, home.request(n).values, setting.scratch).values()
        rows.append([name, duration(one.min()), duration(two.min()), f"{one.min() / two.min():.2f}"])
    return markdown(["Work, for a day", "One job, at best", "Two jobs", "Gain"], rows)


def streams(setting: Setting) -> str:
    rows, day = [], Sampler.load().request().steps
    for n in map(setting.homes, (1, 100, 1000, 10_000)):
        began = time.perf_counter()
        step, stamps = Sampler.load().stream(n, seed=0).step, [time.perf_counter()]
        for _ in range(day):
            step()
            stamps.append(time.perf_counter())
        each = np.diff(stamps)
        times = stamps[0] - began, each.mean(), each.mean() / n, np.quantile(each, 0.999), each.max()
        rows.append([f"{n:,}", *map(duration, times)])
    return markdown(["Homes", "Load and open", "Mean step", "Per home", "99.9%", "Slowest"], rows)


def files(setting: Setting) -> str:
    home, scratch = Sampler.load(), setting.scratch
    sizes = {"npz": 500, "hdf5": 500, "parquet": 200, "nilmtk": 50, "csv": 50, "csv.gz": 10}
    works = {"In memory": sampled(home, setting.homes(500), "1d")}
    for name, full in sizes.items():
        request = home.request(setting.homes(full), "1d", seed=0)
        works[f"`write`, {name}: {request.n} homes"] = (
            partial(write, home, request, scratch / name, format=name),
            request.values,
        )
    for n in (1, setting.homes(1000)):
        command = process("cag-sample", "--seed", 0, "--n", n, "--out", scratch / f"{n}.npz")
        works[f"`cag-sample --n {n}`"] = command, home.request(n).values
    return rates(works, 3, scratch)


def training(setting: Setting) -> str:
    data, scratch, home = setting.data / "tracebase", setting.scratch, Sampler.load()
    train, run, model, small = data / "train", scratch / "run", scratch / "model.json", scratch / "day.csv"
    write(home, home.request(1, "1d", seed=0), small)
    commands = {
        "`--help`": ("--help",),
        "`inspect` of one day of one home": ("inspect", small),
        "`inspect` of tracebase": ("inspect", train),
        "`fit` on tracebase": ("fit", train, "--out", run),
        "`export`": ("export", run, "--out", model),
        "`evaluate --holdout --report`": (
            *("evaluate", "--manifest", model, train),
            *("--holdout", data / "holdout", "--report", scratch / "report.html"),
        ),
    }
    rows = [[name, duration(once(process("cag-train", *arguments)))] for name, arguments in commands.items()]
    return markdown(["`cag-train`, on every core", "Wall time, one run"], rows)


PARTS = {part.__name__: part for part in (sampling, latency, years, stages, cores, streams, files, training)}


def machine() -> str:
    info = Path("/proc/cpuinfo")
    names = (
        [x.split(":")[1].strip() for x in info.read_text().splitlines() if "model name" in x]
        if info.exists()
        else []
    )
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "onnxruntime", "torch"))
    cpu = names[0] if names else platform.machine()
    return f"Measured on {joblib.cpu_count()} cores ({cpu}), Python {platform.python_version()}, {libraries}."


@click.command(help=__doc__)
@click.argument("data", type=Path, default="../shared/data")
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
@click.option(
    "--scale",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Try this share of the homes, and only print the tables.",
)
def command(data: Path, only: tuple[str, ...], scale: float) -> None:
    for name in only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            table = PARTS[name](Setting(data, Path(scratch), scale))
        click.echo(table + "\n")
        if scale == 1:
            rewrite(PAGE, {name: table, "machine": machine()})


if __name__ == "__main__":
    run_command(command)
