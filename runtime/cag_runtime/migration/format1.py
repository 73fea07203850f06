"""Format 1, which kept every recorded use.

A use of format 1 becomes a program with one path. A habit's counts and times of sessions, which it called
bouts, become the hazard that gives as many starts at the same times.
"""

import math
from dataclasses import replace
from itertools import accumulate, pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from cag_runtime.arrays import Floats, firsts_of
from cag_runtime.clock import DAY_MS, SATURDAY, Clock
from cag_runtime.homes.days import DayKinds
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.programs import Program, one_path
from cag_runtime.model.schedules import LONGEST_BLOCK_DAYS, SURE, Habit
from cag_runtime.model.schema import from_plain, to_plain
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.times import DAY_S

Plain = dict[str, Any]
Segment = tuple[int, float, float]  # Its cluster, its length, and how far that is redrawn.

SHORTEST_ELASTIC = 3  # Format 1 never stretched a shorter segment.
# A triangular draw of standard deviation 1, at the nine quantiles of a distribution.
WOBBLE = np.array([-2, -1.22, -0.72, -0.33, 0, 0.33, 0.72, 1.22, 2])
TRIAL_HOMES, TRIAL_DAYS, TRIAL_ROUNDS = 120, 28, 6


def migrate(old: Plain, appliances: dict[str, Plain], period_s: float) -> Plain:
    """One appliance, among those of its model."""
    new = {key: old[key] for key in ("route", "routing", "generators", "schedule")}
    new["training"] = old.get("training", {})
    new["clusters"] = [{key: x[key] for key in x.keys() - {"length_sd"}} for x in old["clusters"]]
    if old["idle"] is not None:
        new["standby"] = {"clusters": [old["idle"]], "shares": [1]}
    if not old.get("uses"):
        return new
    new["programs"] = programs = _programs(old)
    if schedule := old["schedule"]:
        chain = schedule["chain"]
        for program, gap, sd in zip(programs, chain["gaps"], chain["gap_sd"], strict=False):
            program["gap"] = _quantiles(gap, sd)
        if schedule["kind"] == "habit":
            new["schedule"] = to_plain(_calibrated(schedule, programs, period_s, _daily_wh(old)))
        else:
            new["schedule"] = _cycle(schedule, period_s)
    if old.get("companions"):
        new["following"] = _following(old, appliances[old["companions"]["parent"]], new)
    return new


def _daily_wh(old: Plain) -> float | None:
    """Above standby. Not known for a follower's own uses."""
    if old.get("companions") or "mean_w" not in old.get("training", {}):
        return None
    idle_w = 0 if old["idle"] is None else np.median(old["clusters"][old["idle"]]["scaler_w"])
    return max(float(old["training"]["mean_w"] - idle_w) * 24, 0)


def _quantiles(mean: float, relative_sd: float, least: float = 0) -> list[float]:
    sd = min(mean * relative_sd, (mean - least) / WOBBLE[-1])
    return (mean + sd * WOBBLE).tolist() if sd else [mean]


def _use_lengths(uses: Plain) -> Floats:
    return np.asarray(np.add.reduceat(uses["lengths"], firsts_of(uses["sizes"])), float)


def _path(length: list[float], segments: list[Segment]) -> Plain:
    clusters, lengths, sds = map(np.array, zip(*segments, strict=True))
    sds = sds * (lengths >= SHORTEST_ELASTIC)
    quantiles = lengths[:, None] * (1 + sds.clip(max=0.4)[:, None] * WOBBLE[::2])
    program = replace(one_path(np.array(length), clusters, quantiles), stiff=(sds == 0).nonzero()[0])
    return dict(to_plain(program))


def _segments(old: Plain) -> list[list[Segment]]:
    """Those of each use."""
    uses = old["uses"]
    segments = [
        (cluster, length, old["clusters"][cluster].get("length_sd", 0))
        for cluster, length in zip(uses["clusters"], uses["lengths"], strict=True)
    ]
    return [segments[first:end] for first, end in pairwise(accumulate(uses["sizes"], initial=0))]


def _programs(old: Plain) -> list[Plain]:
    parts = zip(_use_lengths(old["uses"]).tolist(), old["uses"]["length_sd"], _segments(old), strict=True)
    return [_path(_quantiles(length, sd, 0.5), segments) for length, sd, segments in parts]


def _shares(rows: list[list[float]]) -> Floats:
    return np.asarray(rows / np.sum(rows, axis=1, keepdims=True))


def _days(schedule: Plain) -> Plain:
    """Format 1 told empty days by their schedule, so its kinds all lie between the empty one and away."""
    below = _shares(schedule["days"]["by_weekday"]).cumsum(axis=1)[:, :-1].clip(1e-15, 1 - 1e-15)
    borders = [[NormalDist().inv_cdf(share) for share in row] for row in below.tolist()]
    shared = schedule["days"]["shared"]
    return {"empty": [-SURE] * 7, "borders": borders, "noise": 1, "shared": shared, "memory": [1, 0, 0]}


def _chain(schedule: Plain) -> Plain:
    """Format 1 multiplied the tables by time and by kind into one. This takes them apart again."""
    chain = schedule["chain"]
    logs, types = np.log(np.array(chain["by_time"]) + 1e-300), np.array(chain["types"])
    by_kind = np.exp(logs.mean(axis=1) - logs.mean(axis=(0, 1)))
    return {
        "types": [
            {"programs": np.flatnonzero(types == x).tolist(), "closes": x in chain["closing"]}
            for x in range(logs.shape[2])
        ],
        "after": chain["after"],
        "by_time": [np.exp(logs.mean(axis=0)).tolist()] * 2,
        # Nobody was ever away in format 1. In a scenario's home, such days are of the quietest kind.
        "by_kind": (by_kind / by_kind.max(axis=1, keepdims=True))[[0, *range(len(by_kind)), 0]].tolist(),
    }


def _cycle(cycle: Plain, period_s: float) -> Plain:
    block = (cycle.get("day_steps") or DAY_S / period_s) / cycle["bouts_per_day"]
    common = {"days": _days(cycle), "chain": _chain(cycle), "kind": "cycle"}
    return common | {"unplugged": [kind + 1 for kind in cycle["unplugged"]], "block": max(round(block), 2)}


def _habit(old: Plain, programs: list[Plain], period_s: float) -> Habit:
    """A first guess, in which no session would find the appliance busy."""
    counts, starts = _sessions(old)
    shapes, quarters = np.add.reduceat(starts, [0, SATURDAY]), starts.shape[1]
    longest = max(program["length"][-1] for program in programs)
    plain = {
        "days": _days(old),
        "chain": _chain(old),
        "rates": np.pad(np.where(counts >= 0.5, np.maximum(counts - 1, 0.02), 0), 1).tolist(),
        "borders_s": np.linspace(0, DAY_S, quarters + 1).tolist(),
        "hazard": (shapes / (shapes.sum(axis=1, keepdims=True) + 1e-12) * quarters / 24).tolist(),
        "rest": old["rest"],
        "block_days": min(math.ceil((longest + old["rest"]) * period_s / DAY_S + 0.1), LONGEST_BLOCK_DAYS),
    }
    return from_plain(Habit, plain)


def _sessions(habit: Plain) -> tuple[Floats, Floats]:
    """How many start on each kind of day, and in each quarter hour of each weekday."""
    counts = _shares(habit["bouts"]) @ np.arange(len(habit["bouts"][0]))
    return counts, (_shares(habit["days"]["by_weekday"]) * counts) @ _shares(habit["times"])


def _calibrated(old: Plain, programs: list[Plain], period_s: float, daily_wh: float | None) -> Habit:
    """Plan with the habit, and adjust it towards format 1's sessions, and the `daily_wh` of its uses."""
    habit, (counts, starts) = _habit(old, programs, period_s), _sessions(old)
    by_hour, energies_wh = starts.reshape(7, 24, -1).sum(axis=(0, 2)), np.array(old["energies"])
    own = from_plain(tuple[Program, ...], programs[: len(energies_wh)])
    closing = [program for x in habit.chain.types if x.closes for program in x.programs]
    sizes_wh = np.array([energies_wh[x.programs].mean() for x in habit.chain.types])
    step_ms, only = round(period_s * 1000), np.zeros(TRIAL_HOMES, np.int64)  # The planner has only one habit.
    for turn in range(TRIAL_ROUNDS):
        span = Span(turn, 0, TRIAL_HOMES, 0, TRIAL_DAYS * DAY_MS // step_ms, Clock(step_ms, 0, None))
        uses = HabitPlanner([habit], [own]).plan(span, span.keys("migration"), only, Home())
        opens = np.roll(np.isin(uses.program, closing), 1) & (uses.start >= 0)
        day, time = np.divmod(uses.start[opens] * step_ms, DAY_MS)
        kinds = DayKinds([habit.days]).draw(only, Home(), span, np.arange(TRIAL_DAYS))
        seen = np.bincount(kinds[uses.profile[opens], day], minlength=len(habit.rates))
        days = np.bincount(kinds.ravel(), minlength=len(habit.rates))
        wanted, after = np.pad(counts, 1) * days, habit.chain.after
        if daily_wh and len(day):  # Met in part by more sessions, and in part by larger uses.
            made_wh = energies_wh[uses.program[uses.start >= 0]] + 1e-9
            lack = daily_wh * kinds.size / made_wh.sum()
            wanted *= np.clip(lack * len(day) / wanted.sum(), 0.5, 2)
            tilt = np.log(lack) / (made_wh.var() / made_wh.mean() ** 2 + 0.05) * (turn > 1)
            after = after * np.exp(np.clip(tilt / 2, -0.5, 0.5) * (sizes_wh / made_wh.mean()).clip(max=4))
        # A day's first session is sure, so a rate bears only on those beyond it.
        further_wanted, further_seen = (np.array([wanted, seen]) - days).clip(0) + (5 + 0.1 * days)
        rates = habit.rates * (further_wanted / further_seen) ** 1.5
        hours = np.bincount(time * 24 // DAY_MS, minlength=24)
        hourly_lack = (by_hour / max(by_hour.sum(), 1e-9) * len(day) + 5) / (hours + 5)
        hazard = habit.hazard * hourly_lack.repeat(starts.shape[1] // 24)
        habit = replace(habit, rates=rates, hazard=hazard, chain=replace(habit.chain, after=after))
    return habit


def _following(old: Plain, parent: Plain, new: Plain) -> Plain:
    """All that came with one use of the parent becomes one more program, with standby in its pauses."""
    links, programs, of_use = old["companions"], new["programs"], _segments(old)
    lengths, parent_lengths = _use_lengths(old["uses"]), _use_lengths(parent["uses"])
    idle = old["idle"]
    if idle is None:
        idle = len(new["clusters"])
        new["clusters"].append({"weight": 0, "scaler_w": [0]})
    brought: dict[int, list[tuple[int, int]]] = {}
    for parent_use, use, offset in zip(links["parent_uses"], links["uses"], links["offsets"], strict=True):
        brought.setdefault(parent_use, []).append((offset, use))
    distinct, row_of = np.unique(parent_lengths, return_inverse=True)
    chances, companions = np.zeros((len(distinct), len(brought) + 1)), []
    chances[:, -1] = np.bincount(row_of)
    for number, (parent_use, uses) in enumerate(brought.items()):
        segments, lead, whole = [], min(uses)[0], parent_lengths[parent_use]
        end = float(lead)
        for offset, use in sorted(uses):
            segments += [(idle, offset - end, 0.1)] * bool(offset > end) + of_use[use]
            end = max(offset, end) + float(lengths[use])
        lag = max(whole - end, 0) / max(whole - lead, 1)
        companions.append({"program": len(programs), "lead": [min(lead / whole, 1)], "lag": [lag]})
        programs.append(_path([end - lead], segments))
        chances[row_of[parent_use], [number, -1]] += 1, -1
    return {
        "parent": links["parent"],
        "companions": companions,
        "lengths": ((distinct[:-1] + distinct[1:]) / 2).tolist(),
        "chances": chances.tolist(),
    }
