"""Learning from a session log for how long cars stay plugged in once they are charged."""

from collections.abc import Iterable

import numpy as np

from cag_runtime.arrays import Floats
from cag_runtime.model.parking import LONGEST_IDLE_H, Parking
from cag_runtime.planning.calendar import Clock
from cag_runtime.times import DAY_S, parse_zone
from cag_training.recording import Recording

SESSIONS_PER_PART = 50  # The fewest behind each part of the day, so that no quantile is one session's.


def fit_parking(recordings: Iterable[Recording]) -> Parking | None:
    """From one appliance's recordings in any number of homes. None unless they come from session logs."""
    found = [_idle_times(recording) for recording in recordings if recording.sessions is not None]
    charged_h, idle_h = np.hstack([np.zeros((2, 0)), *found])
    if not len(idle_h):
        return None
    nearest = max(SESSIONS_PER_PART, len(idle_h) // 24)
    chances = np.linspace(0.02, 0.98, 17)
    rows = []
    for hour in np.arange(24) + 0.5:
        hours_apart = np.abs((charged_h - hour + 12) % 24 - 12)
        rows.append(np.quantile(idle_h[hours_apart.argsort(kind="stable")[:nearest]], chances))
    return Parking(np.clip(rows, 0, LONGEST_IDLE_H).round(1))


def _idle_times(recording: Recording) -> Floats:
    """(2, sessions that drew power): the hour of the day at which charging ended, and the hours left then."""
    assert recording.sessions is not None and recording.origin_s is not None
    plug_in, plug_out = ((recording.sessions - recording.origin_s) / recording.period_s).T  # In steps.
    charging = np.concatenate([x.start + np.flatnonzero(x.watts) for x in recording.stretches])
    # The end of the last step with power before each plug-out. The next session may begin in that very step.
    charged = np.append(-np.inf, charging + 1)[charging.searchsorted(np.floor(plug_out))]
    drew = charged > plug_in
    clock = Clock.starting(recording.origin_s, recording.period_s, parse_zone(recording.tz))
    charged_s = clock.wall_times(charged[drew].astype(np.int64)) / 1000 % DAY_S
    return np.array([charged_s, (plug_out - charged)[drew] * recording.period_s]) / 3600
