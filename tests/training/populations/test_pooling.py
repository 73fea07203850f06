"""Laying several homes' weeks on one calendar."""

from types import SimpleNamespace

import numpy as np
import pytest

from cag_training.diary import Diary, covers_a_year
from cag_training.populations.measuring import Owner
from cag_training.populations.pooling import pool
from cag_training.recording import Recording, Stretch


@pytest.mark.parametrize(("weeks", "seasonal"), [(13, False), (52, True)])
def test_a_pool_covers_a_year_only_if_its_homes_do(weeks, seasonal):
    recording = Recording("Car", (Stretch(0, np.ones(weeks * 168, np.float32)),), 3600, 1_800_000_000)
    measures = SimpleNamespace(power_w=1, routine=np.ones(24))
    owners = [Owner(home, 1, recording, None, np.zeros(0), measures, None) for home in range(8)]
    pooled, _, _ = pool(owners, seed=0)
    assert pooled.steps == pytest.approx(8 * recording.steps, rel=0.01)
    assert covers_a_year(Diary.of(pooled).days) == seasonal
