"""How often a meter reports, and what its silence means: an outage, no change, or that it is off."""

from dataclasses import replace

import numpy as np

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.clock import DAY_MS, HOUR_MS
from cag_training.reading.channel import Cadence, Channel
from cag_training.reading.faults import IDLE_W
from cag_training.recording import runs

ROUND_PERIODS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)
BRIDGED_MS = 120_000  # Wireless plugs drop out for this long all the time; NILMTK bridges the same.
LONGEST_HOLD_MS = 60 * DAY_MS  # Longer than a holiday, in which a value logged on change may rest.
# Such logs have no period of their own. These resolve a kettle, and a car's charging.
OWN_PERIOD_MS = {"on change": 10_000, "sessions": 300_000}
LONGEST_SPELL_S = 12 * 3600  # A plug that reports for longer at a time is being recorded, not switched on.


def cadence_of(channel: Channel) -> Cadence | None:
    """None for a single reading."""
    if channel.step_ms:
        return Cadence(channel.step_ms, channel.step_ms, channel.step_ms, on_grid=True)
    period_ms = OWN_PERIOD_MS["on change" if channel.sessions is None else "sessions"]
    on_change = Cadence(period_ms, period_ms, LONGEST_HOLD_MS, on_change=True)
    if channel.silence == "unchanged":
        return on_change
    if not len(intervals := np.diff(channel.times_ms)):
        return None
    if channel.quantity == "power" and (beat_ms := _heartbeat_ms(channel.values, intervals)):
        return replace(on_change, hold_ms=beat_ms * 5 // 2)  # One beat may be lost.
    step, slow = (int(ms) for ms in np.quantile(intervals, (0.5, 0.9), method="lower"))
    steady = np.mean(np.abs(intervals - step) <= step / 10) >= 0.9
    hold = min(max(BRIDGED_MS, step * 3 // 2 if steady else min(10 * step, 3 * slow)), LONGEST_HOLD_MS)
    silent, slower = intervals > hold, intervals >= 5 * step
    if slower.any():
        slower &= in_steady_runs(intervals)
        if intervals[slower].sum() > intervals[~silent & ~slower].sum() / 2:
            # The logger kept a slower rate for a third of the time, or more.
            step = int(np.quantile(intervals[slower], 0.5, method="lower"))
            return Cadence(step, step, max(BRIDGED_MS, step * 3 // 2), on_grid=True)
    if not steady and channel.quantity == "power" and _logs_changes(channel.values, intervals, silent, step):
        return on_change
    if np.mean(intervals % step == 0) >= 0.95:
        return Cadence(step, step, hold, on_grid=True)
    period_s = next((each for each in ROUND_PERIODS_S if each * 1000 >= 0.8 * step), ROUND_PERIODS_S[-1])
    return Cadence(step, round(period_s * 1000), hold)


def _heartbeat_ms(watts: Floats, intervals: Ints) -> int | None:
    """A plug that reports on change may also repeat itself while nothing happens. That is not its period."""
    possible = intervals[intervals <= 2 * HOUR_MS]  # An idle plug that reports at all does so this often.
    slow = possible[possible >= BRIDGED_MS // 2]
    if len(slow) < 5 or slow.sum() < possible.sum() / 3:
        return None
    beat_ms = int(np.quantile(slow, 0.5, weights=slow, method="inverted_cdf"))
    changes = np.nan_to_num(np.abs(np.diff(watts)))
    on_beat, early = changes[np.abs(intervals - beat_ms) <= beat_ms / 10], changes[intervals < 0.8 * beat_ms]
    if len(on_beat) < 5 or len(early) < 3:
        return None
    # Whatever happens is reported early, so that the beats see almost none of it.
    return beat_ms if early.mean() > 2 * on_beat.mean() and early.sum() > on_beat.sum() else None


def _logs_changes(watts: Floats, intervals: Ints, silent: Bools, step_ms: int) -> bool:
    """No value follows itself, and the silences are too many, or too well timed, to be outages."""
    if np.mean(np.diff(watts) == 0) > 0.01:
        return False
    if step_ms > BRIDGED_MS and len(intervals) >= 5:
        return bool(np.mean(np.abs(intervals - step_ms) <= step_ms / 2) < 0.6)  # On and off make half.
    if silent.sum() < 3 or intervals[silent].sum() < intervals[~silent].sum():
        return False
    return bool(silent.mean() > 0.01 or np.mean(watts[:-1][silent] <= np.nanquantile(watts, 0.05)) > 0.8)


def in_steady_runs(intervals: Ints) -> Bools:
    """Which intervals are among three or more of one length: a logger's other rate, not an outage."""
    same = np.abs(np.diff(intervals)) <= intervals[1:] // 50
    middle = np.pad(same[1:] & same[:-1], 2)[: len(intervals) + 2]
    return np.asarray(middle[:-2] | middle[1:-1] | middle[2:])


def held_too_long(watts: Floats, intervals: Ints) -> Bools:
    """For a log of changes: the silences during a use that last three times as long as any ordinary use.

    Uses are ordinary up to the first that, among the longest quarter, lasts three times as long as the next.
    """
    on = watts[:-1] > np.nanmin(watts) + IDLE_W + np.nanmax(watts) / 50
    starts, stops = runs(on)
    elapsed_ms = np.append(0, intervals.cumsum())
    uses_ms = np.sort(elapsed_ms[stops] - elapsed_ms[starts])
    longest_ms = uses_ms[max(1, len(uses_ms) * 3 // 4 - 1) :]
    ordinary_ms = longest_ms[:-1][longest_ms[1:] > 3 * longest_ms[:-1]]
    return np.asarray(on & (intervals > 3 * ordinary_ms[0]) if len(ordinary_ms) else on & False)


def marked_if_only_while_on(part: list[Channel]) -> list[Channel]:
    """A table may hold an appliance's rows only while it is on: then none idles, and one comes and goes."""
    stamps = max((channel.times_ms for channel in part), key=len)
    plugs = [channel for channel in part if channel.role == "appliance"]
    known = any(plug.silence == "off" for plug in plugs)
    sparse = [plug for plug in plugs if len(plug.values) < len(stamps) / 2 and not plug.silence]
    if not (known or sparse) or len(stamps) < 2:
        return part
    step_ms = int(np.median(np.diff(stamps)))
    breaks = [np.diff(plug.times_ms) != step_ms for plug in sparse]
    idles = any(np.mean(plug.values <= np.nanmax(plug.values) / 100) >= 0.05 for plug in plugs)
    comes_and_goes = any(2 <= each.sum() < len(each) for each in breaks)
    if known or (comes_and_goes and not idles and all(np.isin(x.times_ms, stamps).all() for x in plugs)):
        return [replace(x, silence="off", step_ms=step_ms) if x.role == "appliance" else x for x in part]
    return part


def fill_in_off(meters: list[Channel], period_s: float, guess: bool) -> None:
    """Put 0 W where a plug was silent for being off, and the home's mains or its fullest meter ran on."""
    running = max(meters, key=lambda meter: (meter.role == "mains", len(meter.watts)))
    for plug in (x for x in meters if x.role == "appliance" and len(x.watts) < len(running.watts)):
        span = _socket_span(plug, running, period_s) if guess and not plug.silence else None
        if span or plug.silence == "off":
            steps = running.watts.loc[span or slice(None)].index
            plug.watts = plug.watts.reindex(plug.watts.index.union(steps), fill_value=0)
            plug.note(f"logged only while on, so it counts as off while {running.name} runs on")


def _socket_span(plug: Channel, running: Channel, period_s: float) -> slice | None:
    """The steps that bound a plug that reports only in short spells of use, as its socket is on."""
    if len(plug.watts) > len(running.watts) / 2:
        return None
    steps, watts = plug.steps, plug.watts.to_numpy()
    heads = np.flatnonzero(np.diff(steps, prepend=steps[0] - 2) > 1)  # Where each spell begins.
    lengths = np.diff(heads, append=len(steps))
    in_use = np.maximum.reduceat(watts, heads) > max(IDLE_W, watts.max() / 10)
    if len(heads) < 2 or np.median(lengths) * period_s > LONGEST_SPELL_S or in_use.mean() < 0.7:
        return None
    longest_silence = int(np.diff(steps).max())
    span = slice(steps[0] - longest_silence, steps[-1] + longest_silence)
    beside = running.watts.loc[span]
    heard = beside.index.isin(steps)
    if not 0 < heard.mean() < 0.5:
        return None
    # If the mains is surely no higher during the spells, the appliance ran on and only its plug fell out.
    during = beside[heard]
    means = during.groupby(np.searchsorted(steps[heads], during.index, "right")).mean()
    rise, error = during.mean() - beside[~heard].mean(), means.std() / np.sqrt(len(means))
    return None if running.role == "mains" and abs(rise) + 2 * error < watts.mean() / 2 else span
