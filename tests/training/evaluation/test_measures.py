import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_training.evaluation import detector
from cag_training.evaluation.activity import Activity, all_windows
from cag_training.evaluation.membership import membership, of_episodes
from cag_training.evaluation.tallies import beside_halves, tally_days
from cag_training.recording import Recording, Stretch
from cag_training.twins import Comparison


def activity(real):
    """Of whole days."""
    return Activity.of(Recording("X", (Stretch(0, real.ravel()),), 86_400 / real.shape[1], 0.0), real)


def comparison(real, generated):
    days, slots = real.shape
    twins = generated.reshape(-1, 1, days, slots)
    return Comparison(real[None], twins, 86_400 / slots, np.arange(days), np.full(days, np.nan))


def scores(real, generated):
    tallies = (tally_days(x[None], np.arange(len(real)), activity(real)) for x in (real, generated))
    return beside_halves(*tallies, real, rounds=1, seed=0)


def memory_scores(fitted, held):
    return of_episodes(fitted, held, activity(fitted.real[0]), np.random.default_rng(0))


def hourly(*hours, watts=100.0):
    days = np.zeros((10, 24))
    days[:, hours] = watts
    return days


def textured(seed, days=8, wander_w=30):
    """Days of 720 steps, with four runs whose power wanders."""
    rng = np.random.default_rng(seed)
    runs = 800 + rng.normal(0, wander_w, (days, 4, 60)).cumsum(axis=2)
    return np.pad(runs.clip(100), ((0, 0), (0, 0), (60, 60))).reshape(days, -1)


def test_the_measures_on_days_that_can_be_counted_by_hand():
    found = {name: score.value for name, score in scores(hourly(6, 7), hourly(6, 18, 20)).items()}
    assert found == pytest.approx(
        {
            "spread": (3 * 21 / (2 * 22)) ** 0.5 - 1,
            "roughness": 0,
            "starts": 2,
            "on": 1,
            "off": 0.5,  # Runs of 6 and 16 hours, against 6, 11, 1 and 3.
            "days": 0,
        }
    )


def test_days_compares_how_much_the_days_differ():
    real, generated = hourly(6), hourly(6)
    real[::2], generated[::2] = real[::2] * 3, generated[::2] * 2
    assert scores(real, generated)["days"].value == pytest.approx(-0.5)


def test_roughness_tells_textures_apart_that_have_one_distribution():
    real, generated = (
        hourly(*range(8, 12), watts=[100, 100, 109, 109]),
        hourly(*range(8, 12), watts=[100, 109] * 2),
    )
    found = scores(real, generated)
    assert (found["spread"].value, found["roughness"].value) == pytest.approx((0, 2))


def test_real_days_that_differ_score_worse_against_themselves():
    uneven = hourly(6) * np.arange(1, 11)[:, None]
    assert scores(hourly(6), hourly(6))["spread"].typical == 0
    assert 0.1 < scores(uneven, uneven)["spread"].typical < scores(uneven, uneven)["spread"].bad


def test_persistence_tells_spells_of_busy_days_from_scattered_ones():
    day = hourly(6, 7)[0]
    spells, alternating = (np.outer(1 + np.arange(121) // length % 2, day) for length in (10, 1))
    found = scores(spells, alternating)["persistence"]
    assert (found.real, found.generated, found.value) == pytest.approx((0.8, -1, -1.8), abs=0.05)


@given(st.integers(0, 99), st.integers(2, 12))
def test_windows_are_unbroken_parts_of_a_row(seed, steps):
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random((3, 40)) < 0.1, np.nan, np.arange(120.0).reshape(3, 40))
    busy = Activity(60, 120, 50, starts=99, unbroken_steps=2 * steps).busy_windows(rows, 20, rng)
    for windows in (busy, all_windows(rows, steps)):
        assert (np.diff(windows) == 1).all()
        assert (windows[:, 0] // 40 == windows[:, -1] // 40).all()
    assert (busy[:, -1] > 50).all()


def test_the_detector_finds_a_wrong_texture_and_passes_fresh_days():
    seen, held = (comparison(textured(seed, 20), textured(seed + 2, 20, wander_w=10)) for seed in (0, 1))
    wrong = detector.of_windows(seen, held, activity(seen.real[0]), np.random.default_rng(0))["detector"]
    assert wrong.value > 0.9
    assert wrong.typical == pytest.approx(0.5, abs=0.12)


def test_members_finds_a_replay_under_new_lengths_and_noise_and_passes_fresh_days():
    real, unseen, rng = textured(0), textured(1), np.random.default_rng(0)
    # Time runs unevenly, by up to a fifth faster or slower.
    times = np.arange(720) + 3 * np.sin(np.arange(720) / 15 + rng.uniform(0, 7, (16, 1)))
    replay = np.take_along_axis(np.tile(real, (2, 1)), times.round().clip(0, 719).astype(int), axis=1)
    replay *= rng.normal(1, 0.02, replay.shape)
    caught = memory_scores(comparison(real, replay[:8]), comparison(unseen, replay[8:]))
    assert caught["members"].value > 0.9 > caught["members"].bad
    assert caught["reach"].value == pytest.approx(1, abs=0.2)
    fresh = memory_scores(comparison(real, textured(2, 80)), comparison(unseen, textured(3, 80)))
    assert fresh["members"].value < fresh["members"].bad
    assert fresh["reach"].value < 0.9


def test_a_load_that_repeats_itself_exactly_is_no_leak():
    both = comparison(hourly(6, 7, 8), hourly(6, 7, 8))
    found = memory_scores(both, both)
    assert (found["members"].value, found["reach"].value) == (0.5, 1)


def test_chance_in_members_counts_days_and_not_their_episodes():
    rng = np.random.default_rng(0)
    distances = rng.random(12).repeat(20)
    by_day, by_episode = (
        membership(distances[:160], distances[160:], groups, rng)
        for groups in (np.arange(240) // 20, np.arange(240))
    )
    assert by_day.value == by_episode.value
    assert by_day.bad > 0.8 > 0.62 > by_episode.bad
