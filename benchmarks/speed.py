"""Throughput and latency of every interface, beside NumPy and peers. Rewrites docs/results/speed.md.

python benchmarks/speed.py [DATA] [--only sampling|stages|cores|streams|files|training]

Needs the `bench` extra, and an otherwise idle machine.
"""

import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
import joblib
import numpy as np
import torch

import cag_training
from cag_runtime import Sampler
from cag_runtime.console import run_command
from cag_runtime.model.loading import Model
from cag_runtime.writers import write
from pages import markdown, rewrite
from speed_parts import peers
from speed_parts.stages import shares
from speed_parts.timing import RATE_HEADS, duration, normals, once, process, rate_row, side_by_side, together

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results" / "speed.md"
TIMED_LOAD = """
import time, cag_runtime
began = time.perf_counter()
cag_runtime.Sampler.load()
print(time.perf_counter() - began)
"""
YARDSTICK = "NumPy draws float32 normals"


def rates(works: dict[str, peers.Work], rounds: int, scratch: Path | None = None) -> str:
    values = max(count for _, count in works.values())
    works = {YARDSTICK: (normals(values), values)} | works
    seconds = side_by_side({name: call for name, (call, _) in works.items()}, rounds, values, scratch)
    yardstick = values / np.median(seconds[YARDSTICK])
    return markdown(RATE_HEADS, [rate_row(name, works[name][1], seconds[name], yardstick) for name in works])


def sampled(sampler: Sampler, n: int, span: str, **options: int) -> peers.Work:
    return partial(sampler.sample, n, span, seed=0, **options), sampler.request(n, span).values


def sampling(data: Path, scratch: Path) -> str:
    home, uvic = Sampler.load(), Sampler.load("uvic")
    eco = Sampler.load(
        cag_training.export(cag_training.fit(data / "eco/train", scratch / "eco"), scratch / "e.json")
    )
    run = cag_training.fit(
        data / "uvic", scratch / "paper", recipe="paper", period="10s", epochs=1, appliances=["Desktop"]
    )
    paper = Model.load(cag_training.export(run, scratch / "p.json"))
    live = home.stream(1000, seed=0)
    large = {
        "household: 1,000 homes for a day": sampled(home, 1000, "1d"),
        "the same, as means of a minute": sampled(home, 1000, "1d", period=60),
        "the same, by the hour from `stream.take`": (
            lambda: [live.take(360).request for _ in range(24)],
            home.request(1000, "1d").values,
        ),
        "household: 100 homes for a day": sampled(home, 100, "1d"),
        "household: one home for a year": sampled(home, 1, "1y"),
        "uvic: 1,000 homes for a day": sampled(uvic, 1000, "1d"),
        "uvic: 1,000 homes for an hour": sampled(uvic, 1000, "1h"),
        "eco, at 1 s: 500 homes for a day": sampled(eco, 500, "1d"),
        f"RAMP {version('rampdemand')}": peers.ramp(),
    }
    large |= {
        f"A `paper` generator alone, {k}": w for k, w in peers.paper_generator(run, paper, "Desktop").items()
    }
    small = {
        "household: one home for a day": sampled(home, 1, "1d"),
        "uvic: one home for an hour": sampled(uvic, 1, "1h"),
        "eco: one home for a day": sampled(eco, 1, "1d"),
    }
    return rates(large, 7) + "\n\n" + rates(small, 200)


def stages(_data: Path, _scratch: Path) -> str:
    home = Sampler.load()
    many, one = (shares(sampled(home, n, "1d")[0], rounds) for n, rounds in ((1000, 10), (1, 200)))
    rows = [[stage, f"{many[stage]:.0%}", f"{one[stage]:.0%}"] for stage in many]
    return markdown(["Stage, for a day", "1,000 homes", "One home"], rows)


def cores(_data: Path, scratch: Path) -> str:
    home = Sampler.load()

    def command(n: int, jobs: int, out: str, *options: object) -> Callable[[], object]:
        return process("cag-sample", "--seed", 0, "--n", n, "--jobs", jobs, "--out", scratch / out, *options)

    works = {
        "`sample`, 1,000 homes": lambda jobs: sampled(home, 1000, "1d", jobs=jobs)[0],
        "`sample`, 10,000 homes": lambda jobs: sampled(home, 10_000, "1d", jobs=jobs)[0],
        "`cag-sample`, 2,000 homes to npz": lambda jobs: command(2000, jobs, "few.npz"),
        "`cag-sample`, 20,000 homes to npz": lambda jobs: command(20_000, jobs, "many.npz"),
        "the same, `--period 15min`": lambda jobs: command(20_000, jobs, "coarse.npz", "--period", "15min"),
        "`cag-sample`, 2,000 homes to CSV": lambda jobs: command(2000, jobs, "few.csv"),
        "For comparison: two commands of 10,000 homes, in turn and at once": lambda jobs: together(
            [command(10_000, 1, f"{half}.npz") for half in (1, 2)], jobs
        ),
    }
    rows = []
    for name, work in works.items():
        one, two = side_by_side(
            {"one": work(1), "two": work(2)}, 5, home.request(10_000).values, scratch
        ).values()
        gains = f"{np.median(one / two):.2f} ({min(one / two):.2f} to {max(one / two):.2f})"
        rows.append([name, duration(np.median(one)), duration(np.median(two)), gains])
    return markdown(["Work, for a day", "One job", "Two jobs", "Gain: median (range)"], rows)


def streams(_data: Path, _scratch: Path) -> str:
    rows = []
    for n, steps in ((1, 200_000), (100, 50_000), (1000, 20_000), (10_000, 10_000)):
        began = time.perf_counter()
        step, stamps = Sampler.load().stream(n, seed=0).step, [time.perf_counter()]
        for _ in range(steps):
            step()
            stamps.append(time.perf_counter())
        each = np.diff(stamps)
        times = stamps[0] - began, np.median(each), each.mean(), np.quantile(each, 0.999), each.max()
        rows.append([f"{n:,}", *map(duration, times)])
    return markdown(["Homes", "Load and open", "Median step", "Mean", "99.9%", "Slowest"], rows)


def files(_data: Path, scratch: Path) -> str:
    home = Sampler.load()
    works = {"In memory": sampled(home, 500, "1d")}
    for name, n in (
        ("npz", 500),
        ("hdf5", 500),
        ("parquet", 200),
        ("nilmtk", 50),
        ("csv", 50),
        ("csv.gz", 10),
    ):
        request = home.request(n, "1d", seed=0)
        works[f"`write`, {name}: {n} homes"] = (
            partial(write, home, request, scratch / name, format=name),
            request.values,
        )
    for n in (1, 3000):
        command = process("cag-sample", "--seed", 0, "--n", n, "--out", scratch / f"{n}.npz")
        works[f"`cag-sample --n {n}`"] = command, home.request(n).values
    loads = [float(subprocess.check_output([sys.executable, "-c", TIMED_LOAD])) for _ in range(9)]
    median, slowest = duration(np.median(loads)), duration(max(loads))
    first = f"`Sampler.load()` in a new process takes {median} (slowest: {slowest})."
    return rates(works, 7, scratch) + "\n\n" + first


def training(data: Path, scratch: Path) -> str:
    train, model, home = data / "tracebase/train", scratch / "model.json", Sampler.load()
    commands = {
        "`fit` on tracebase": ("fit", train, "--out", scratch / "home"),
        "`export`": ("export", scratch / "home", "--out", model),
        "`inspect`": ("inspect", train),
        "`evaluate --holdout --report`": (
            *("evaluate", "--manifest", model, train),
            *("--holdout", data / "tracebase/holdout", "--report", scratch / "report.html"),
        ),
    }
    for days in (22, 220):  # The appliances of tracebase have 22 days on average.
        write(home, home.request(1, f"{days}d", seed=0), scratch / f"{days}.parquet")
        commands[f"`fit` on {days} generated days of the same 14"] = (
            "fit",
            scratch / f"{days}.parquet",
            "--out",
            scratch / str(days),
        )
    rows = [[name, duration(once(process("cag-train", *arguments)))] for name, arguments in commands.items()]
    return markdown(["`cag-train`, on every core", "Wall time, one run"], rows)


PARTS = {
    "sampling": sampling,
    "stages": stages,
    "cores": cores,
    "streams": streams,
    "files": files,
    "training": training,
}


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
def command(data: Path, only: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    for name in only or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            table = PARTS[name](data, Path(scratch))
        click.echo(table + "\n")
        rewrite(PAGE, {name: table, "machine": machine()})


if __name__ == "__main__":
    run_command(command)
