"""Plugs that say nothing while they are off."""

from dataclasses import replace

import numpy as np

from cag_training.reading.channel import Channel, Meter
from cag_training.reading.faults import IDLE_W

LONGEST_SPELL_S = 12 * 3600  # A plug that reports for longer at a time is being recorded, not switched on.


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


def fill_in_off(meters: list[Meter], period_s: float, guess: bool) -> None:
    """Put 0 W where a plug was silent for being off, and the home's mains or its fullest meter ran on."""
    running = max(meters, key=lambda meter: (meter.role == "mains", len(meter.watts)))
    for plug in (x for x in meters if x.role == "appliance" and len(x.watts) < len(running.watts)):
        if plug.first.silence == "off":
            steps = running.watts.index
        elif guess and not plug.first.silence and (span := _socket_span(plug, running, period_s)):
            steps = running.watts.loc[span[0] : span[1]].index
        else:
            continue
        plug.watts = plug.watts.reindex(plug.watts.index.union(steps), fill_value=0)
        plug.first.note(f"logged only while on, so it counts as off while {running.name} runs on")


def _socket_span(plug: Meter, running: Meter, period_s: float) -> tuple[int, int] | None:
    """The first and last step of a plug that reports only in short spells of use, as its socket is on."""
    if len(plug.watts) > len(running.watts) / 2:
        return None
    steps, watts = plug.steps, plug.watts.to_numpy()
    heads = np.flatnonzero(np.diff(steps, prepend=steps[0] - 2) > 1)  # Where each spell begins.
    lengths = np.diff(heads, append=len(steps))
    in_use = np.maximum.reduceat(watts, heads) > max(IDLE_W, watts.max() / 10)
    if len(heads) < 2 or np.median(lengths) * period_s > LONGEST_SPELL_S or in_use.mean() < 0.7:
        return None
    longest_silence = int(np.diff(steps).max())
    span = int(steps[0]) - longest_silence, int(steps[-1]) + longest_silence
    beside = running.watts.loc[span[0] : span[1]]
    heard = beside.index.isin(steps)
    if not 0 < heard.mean() < 0.5:
        return None
    # If the mains is surely no higher during the spells, the appliance ran on and only its plug fell out.
    during = beside[heard]
    means = during.groupby(np.searchsorted(steps[heads], during.index, "right")).mean()
    rise, error = during.mean() - beside[~heard].mean(), means.std() / np.sqrt(len(means))
    return None if running.role == "mains" and abs(rise) + 2 * error < watts.mean() / 2 else span
