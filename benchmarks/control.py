"""Control's rebounds and speed, and the memory of a city's sum. Rewrites them in the docs.

python benchmarks/control.py [--only sum|control|requests|rebounds|cars] [DATA]

The part `cars` needs the folder of the public recordings. The times need Linux or macOS, and an
otherwise idle machine.
"""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd

from cag_runtime import Sampler
from cag_runtime.console import run_command
from pages import markdown, rewrite
from speed_parts.timing import duration
from writing import measure

DOCS = Path(__file__).resolve().parents[1] / "docs"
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
# A model, its appliance, for how long, and a cap in watts that it often meets.
REQUESTS = [
    ("household", "Dishwasher", "1d", 1000),
    ("household", "Refrigerator", "1d", 50),
    ("town", "WashingMachine", "7d", 1000),
    ("heatpump", "HeatPump", "28d", 500),
    ("cars", "Car", "28d", 1400),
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


def requests() -> str:
    rows = []
    for model, name, length, cap_w in REQUESTS:
        sampler = Sampler.load(model)
        request = sampler.request(HOMES, length, seed=0, appliances=[name])
        evening = abs(np.arange(request.steps) * request.period_s / 3600 % 24 - 19) < 2
        limits = np.where(evening, cap_w, np.inf), cap_w
        signals: list[dict[str, Any]] = [
            {},
            {"hold": {name: evening}},
            *({"limit": {name: x}} for x in limits),
        ]
        free, *controlled = (
            min(
                timeit.repeat(
                    partial(sampler.generate, request, **x), timer=time.process_time, repeat=3, number=1
                )
            )
            for x in signals
        )
        rows.append(
            [f"`{model}`: {name}, {length}", duration(free), *(f"{x / free:.1f}" for x in controlled)]
        )
    return markdown(["1,000 homes", "Free", "Held in the evening", "Capped then", "Always capped"], rows)


def city() -> str:
    with tempfile.TemporaryDirectory() as folder:
        seconds, peak = measure(["--n", CITY, "--sum", "--seed", 0, "--out", Path(folder, "city.npz")])
    cost = f"{seconds:.0f} s of CPU and at most {peak / 1e6:.0f} MB"
    return f"`cag-sample --n {CITY} --sum`, a day at 10 s, takes {cost}."


def rebounds() -> str:
    days = np.arange("2027-01-09", "2027-01-12", dtype="datetime64[D]")
    options: dict[str, Any] = {"seed": 0, "start": "2027-01-10", "weather": (days, np.full(3, 3.0))}
    pumps = Sampler.load("heatpump")
    hour = np.arange(0, 24 * 3600, pumps.period_s) // 3600
    free, held = (
        pumps.sample(HOMES, hold={"HeatPump": x}, **options).total.mean(axis=0) for x in (None, hour == 11)
    )
    rise = held[hour == 12].sum() / free[hour == 12].sum()
    back = (held - free)[(hour >= 12) & (hour < 16)].sum() / free[hour == 11].sum()

    off = {"Refrigerator": np.arange(240) < 120}
    fridges = Sampler.load().sample(HOMES, "4h", period="1min", seed=0, appliances=off, hold=off).total

    london, hour = Sampler.load("london"), np.arange(96) // 2
    cap = dict.fromkeys(london.appliances, np.where((hour >= 17) & (hour < 21), 500, np.inf))
    free, capped = (london.sample(HOMES, "2d", seed=0, limit=x).total.sum(axis=0).max() for x in (None, cap))
    rows = [
        [
            "Heat pumps at 3 °C, held from 11:00 to 12:00: the next hour, over the usual",
            f"{rise:.2f}",
            "1.36",
        ],
        ["The share of the withheld energy that is back by 16:00", f"{back:.0%}", "36%"],
        [
            "Fridges after two hours off: the highest minute, per fridge",
            f"{fridges.mean(axis=0).max():.0f} W",
            "",
        ],
        [
            "Houses capped at 500 W from 17:00 to 21:00: their peak, over the free one",
            f"{capped / free:.2f}",
            "",
        ],
    ]
    return markdown([f"{HOMES:,} homes", "Model", "Real"], rows)


def real_unmet(sessions: pd.DataFrame, start_h: int, end_h: int, cap_w: float) -> float:
    """The share of the sessions' energy that their chargers could not deliver under a daily cap."""
    ends_h = sessions[["time", "plug_out"]].to_numpy("datetime64[s]").astype(float) / 3600
    days, into_day_h = np.divmod(ends_h - start_h, 24)
    capped_h = np.diff(days * (end_h - start_h) + into_day_h.clip(max=end_h - start_h))[:, 0]
    charger_w, stay_h = sessions["estimated_watts"].to_numpy(), np.diff(ends_h)[:, 0]
    wanted_wh = np.minimum(sessions["energy_wh"].to_numpy(), charger_w * stay_h)
    possible_wh = charger_w * (stay_h - capped_h) + charger_w.clip(max=cap_w) * capped_h
    return float((wanted_wh - possible_wh).clip(0).sum() / wanted_wh.sum())


def cars(data: Path) -> str:
    sessions = pd.read_parquet(data / "sessions" / "sessions.parquet").reset_index()
    sessions = sessions.dropna(subset=["plug_out", "estimated_watts"])
    own, others = sessions[sessions["car"].notna()], sessions[sessions["car"].isna()]
    sampler, rows = Sampler.load("cars"), []
    request = sampler.request(300, "28d", seed=0)
    free_wh, hour = sampler.events(request)["Car"].energy_wh.sum(), np.arange(request.steps) // 12 % 24
    for start_h, end_h, cap_w in ((17, 21, 0), (7, 23, 0), (0, 24, 1400)):
        limit = {"Car": np.where((hour >= start_h) & (hour < end_h), cap_w, np.inf)}
        unmet = sampler.events(request, limit=limit)["Car"].unmet_wh.sum() / free_wh
        shares = unmet, *(real_unmet(x, start_h, end_h, cap_w) for x in (own, others))
        rows.append([f"{cap_w:,} W from {start_h:02}:00 to {end_h}:00", *(f"{x:.0%}" for x in shares)])
    return markdown(
        ["Cap", "`cars`", "The real cars behind it", f"{others['user'].nunique()} other users"], rows
    )


@click.command(help=__doc__)
@click.argument("data", type=Path, default=DOCS.parents[1] / "shared" / "data")
@click.option("--only", type=click.Choice(["sum", "control", "requests", "rebounds", "cars"]), multiple=True)
def command(data: Path, only: tuple[str, ...]) -> None:
    # The sum comes first, since the peak memory of a child includes what its parent has held.
    parts = {
        "sum": city,
        "control": control,
        "requests": requests,
        "rebounds": rebounds,
        "cars": lambda: cars(data),
    }
    for name in only or parts:
        click.echo(found := parts[name]())
        rewrite(
            DOCS / ("results/speed.md" if name in ("sum", "control", "requests") else "control.md"),
            {name: found},
        )


if __name__ == "__main__":
    run_command(command)
