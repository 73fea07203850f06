"""How long cars stay, learned from their sessions."""

import numpy as np

from cag_training.recording import Recording, Stretch
from cag_training.sessions import fit_parking

HOUR = 4  # Steps.


def commuter(days=200):
    """It charges from 18:00 to 21:00 and leaves at 7:00, and tops up for an errand."""
    watts, sessions = np.zeros((days, 24 * HOUR), np.float32), []
    watts[:, 18 * HOUR : 21 * HOUR] = watts[:, 14 * HOUR : 15 * HOUR] = 7000
    for day in range(days - 1):
        sessions += [(24 * day + 14, 24 * day + 15.5), (24 * day + 18, 24 * day + 31)]
    origin_s = 1_800_000_000 // 86400 * 86400 - 3600
    stretches = (Stretch(0, watts.ravel()),)
    return Recording(
        "Car", stretches, 900, origin_s, "Etc/GMT-1", sessions=origin_s + np.array(sessions) * 3600
    )


def test_the_idle_time_follows_the_hour_and_the_next_arrival():
    parking = fit_parking([commuter()])
    charged_s, until_next_h = np.array([21, 15, 21]) * 3600, np.array([17, 3, 0.25])
    assert parking.draw_idle_h(charged_s, until_next_h, np.full(3, 0.5)).tolist() == [10, 0.5, 0.25]


def test_a_recording_of_watts_alone_tells_nothing():
    assert fit_parking([Recording("Car", commuter().stretches, 900, 0.0)]) is None
