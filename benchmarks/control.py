"""A stream's step under control, and the memory of a city's sum. Rewrites them in docs/results/speed.md.

python benchmarks/control.py [--only control|sum]

Needs Linux or macOS, and an otherwise idle machine.
"""

import tempfile
import time
from pathlib import Path

import click
import numpy as np

from cag_runtime import Sampler
from cag_runtime.console import run_command
from pages import markdown, rewrite
from speed_parts.timing import duration
from writing import measure

PAGE = Path(__file__).resolve().parents[1] / "docs" / "results" / "speed.md"
HOMES = 1000
STEPS = 8640  # A day.
CITY = 100_000
# The appliances that are held, and those that are limited.
CASES = [
    ([], []),
    (["Dishwasher"], []),
    (["Dishwasher"], ["Dishwasher"]),
    (["Dishwasher", "WashingMachine"], ["Refrigerator"]),
]


def step_seconds(held: list[str], limited: list[str]) -> np.ndarray:
    """The CPU time of each step, with the calls that give every home new signals."""
    stream, rng, seconds = Sampler.load().stream(HOMES, seed=0), np.random.default_rng(0), []
    for _ in range(STEPS):
        holds, limits = rng.random(HOMES) < 0.5, rng.uniform(0, 2000, HOMES)
        began = time.thread_time()
        for name in held:
            stream.hold(name, holds)
        for name in limited:
            stream.limit(name, limits)
        stream.step()
        seconds.append(time.thread_time() - began)
    return np.array(seconds)


def control() -> str:
    rows = []
    for case in CASES:
        each = step_seconds(*case)
        rows.append(
            [*(", ".join(names) or "none" for names in case), duration(each.mean()), duration(each.max())]
        )
    return markdown(["Held", "Limited", "Mean step", "Slowest"], rows)


def city() -> str:
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = measure(["--n", CITY, "--sum", "--seed", 0, "--out", Path(folder, "city.npz")])
    cost = f"{seconds:.0f} s of CPU and at most {peak / 1e6:.0f} MB"
    return f"`cag-sample --n {CITY} --sum`, a day at 10 s, takes {cost}."


# The sum comes first, since the peak memory of a child includes what its parent has held.
PARTS = {"sum": city, "control": control}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def command(only: tuple[str, ...]) -> None:
    for name in only or PARTS:
        click.echo(found := PARTS[name]())
        rewrite(PAGE, {name: found})


if __name__ == "__main__":
    run_command(command)
