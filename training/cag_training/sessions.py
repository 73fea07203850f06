"""Learning from a session log for how long cars stay plugged in once they are charged."""

from collections.abc import Iterable

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.clock import Clock
from cag_runtime.model.parking import LONGEST_IDLE_H, SOON_H, Parking
from cag_runtime.times import DAY_S, parse_zone
from cag_training.recording import Recording

SESSIONS_PER_HOUR = 50  # The fewest behind each hour of the day, so that no quantile is one session's.


def fit_parking(recordings: Iterable[Recording]) -> Parking | None:
    """From one appliance's recordings in any number of homes. None unless they come from session logs."""
    found = [_idle_times(recording) for recording in recordings if recording.sessions is not None]
    sessions = np.hstack([np.zeros((3, 0)), *found])
    if not sessions.size:
        return None
    soon = sessions[2] <= SOON_H
    tables = [_by_hour(*sessions[:2, alike if alike.any() else ~alike]) for alike in (soon, ~soon)]
    return Parking(np.clip(tables, 0, LONGEST_IDLE_H).round(1))


def _by_hour(charged_h: Floats, idle_h: Floats) -> Floats:
    """(24, quantiles), each row from the sessions whose charging ended nearest to its hour."""
    hours_apart = np.abs((charged_h - np.arange(24)[:, None] + 11.5) % 24 - 12)
    nearest = hours_apart.argsort(axis=1, kind="stable")[:, : max(SESSIONS_PER_HOUR, len(idle_h) // 24)]
    return np.quantile(idle_h[nearest], np.linspace(0.02, 0.98, 17), axis=1).T


def _idle_times(recording: Recording) -> Floats:
    """(3, sessions that drew power): the hour of the day at which charging ended, and the hours from then
    until plug-out and until the next plug-in."""
    assert recording.sessions is not None and recording.origin_s is not None
    plug_in, plug_out = ((recording.sessions - recording.origin_s) / recording.period_s).T  # In steps.
    charging = np.concatenate([x.start + np.flatnonzero(x.watts) for x in recording.stretches])
    # The end of the last step with power before each plug-out. The next session may begin in that very step.
    charged = np.append(-np.inf, charging + 1)[charging.searchsorted(np.floor(plug_out))]
    drew = charged > plug_in
    clock = Clock.starting(recording.origin_s, recording.period_s, parse_zone(recording.tz))
    charged_s = clock.wall_times(charged[drew].astype(np.int64)) / 1000 % DAY_S
    waits = np.array([plug_out, np.append(plug_in[1:], np.inf)])[:, drew] - charged[drew]
    return np.vstack([charged_s, waits * recording.period_s]) / 3600
