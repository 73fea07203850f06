"""Plugs that say nothing while they are off."""

from dataclasses import replace

import numpy as np

from cag_training.reading.channel import Channel, Meter, steps_of
from cag_training.reading.faults import IDLE_W
from cag_training.reading.notes import Notes

FEWEST_SPELLS = 2
LONGEST_SPELL_S = 12 * 3600  # A plug that reports for longer at a time is being recorded, not switched on.


def mark_rows_only_while_on(part: list[Channel]) -> list[Channel]:
    """A table may hold an appliance's rows only while it is on: then none idles, and one is mostly absent."""
    stamps = max((channel.times_ms for channel in part), key=len)
    plugs = [channel for channel in part if channel.role == "appliance" and len(channel.values)]
    sparse = [plug for plug in plugs if len(plug.values) < len(stamps) / 2 and not plug.silence]
    if not (sparse or any(plug.silence == "off" for plug in plugs)) or len(stamps) < 2:
        return part
    step_ms = int(np.median(np.diff(stamps)))

    def comes_and_goes(plug: Channel) -> bool:
        follows = np.diff(plug.times_ms) == step_ms
        return bool(follows.any() and np.count_nonzero(~follows) >= FEWEST_SPELLS)

    if not any(plug.silence == "off" for plug in plugs) and not (
        any(map(comes_and_goes, sparse))
        and all(_never_idles(plug) and np.isin(plug.times_ms, stamps).all() for plug in plugs)
    ):
        return part
    return [
        replace(channel, silence="off", step_ms=step_ms) if channel.role == "appliance" else channel
        for channel in part
    ]


def _never_idles(plug: Channel) -> bool:
    return bool(np.mean(plug.values <= np.nanmax(plug.values) / 100) < 0.05)


def fill_in_off(meters: list[Meter], period_s: float, guess: bool, notes: Notes) -> None:
    """Put 0 W where a plug was silent for being off, and the home's other meters ran on."""
    witness = max(meters, key=lambda meter: (meter.role == "mains", len(meter.watts)))
    for meter in meters:
        if meter.role != "appliance" or meter.watts.empty or len(meter.watts) >= len(witness.watts):
            continue
        if meter.first.silence == "off":
            steps = witness.watts.index
        elif guess and not meter.first.silence and (span := _socket_span(meter, witness, period_s)):
            steps = witness.watts.loc[span[0] : span[1]].index
        else:
            continue
        meter.watts = meter.watts.reindex(meter.watts.index.union(steps), fill_value=0)
        notes.add(meter.name, f"logged only while on, so it counts as off while {witness.name} runs on")


def _socket_span(plug: Meter, witness: Meter, period_s: float) -> tuple[int, int] | None:
    """The first and last step of a plug that reports only in short spells of use, as its socket is on."""
    steps, watts = steps_of(plug.watts), plug.watts.to_numpy()
    if len(steps) > len(witness.watts) / 2:
        return None
    heads = np.flatnonzero(np.diff(steps, prepend=steps[0] - 2) > 1)
    lengths = np.diff(heads, append=len(steps))
    in_use = np.maximum.reduceat(watts, heads) > max(IDLE_W, watts.max() / 10)
    if len(heads) < FEWEST_SPELLS or np.median(lengths) * period_s > LONGEST_SPELL_S or in_use.mean() < 0.7:
        return None
    longest_silence = int(np.diff(steps).max())
    span = int(steps[0]) - longest_silence, int(steps[-1]) + longest_silence
    beside = witness.watts.loc[span[0] : span[1]]
    heard = beside.index.isin(steps)
    if not 0 < heard.mean() < 0.5:
        return None
    if witness.role == "mains":
        # If the mains is surely no higher during the spells, the appliance ran on and only its plug fell out.
        during = beside[heard]
        means = during.groupby(np.searchsorted(steps[heads], during.index, "right")).mean()
        rise, error = during.mean() - beside[~heard].mean(), means.std() / np.sqrt(len(means))
        if abs(rise) + 2 * error < watts.mean() / 2:
            return None
    return span
