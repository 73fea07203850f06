"""Each pattern that is planted in a recording comes out of its model."""

import numpy as np
import pytest

import planted
from cag_runtime import Sampler
from planted import DAY, PHASES, runs, whole_runs


@pytest.fixture(scope="module")
def real():
    return planted.home()


@pytest.fixture(scope="module")
def made(planted_model):
    return Sampler.load(planted_model / "model.json").sample(150, "14d", seed=0)


def test_every_appliance_keeps_its_energy_and_spread(real, made):
    for name in real:
        assert made[name].mean() == pytest.approx(real[name].mean(), rel=0.03), name
        assert made[name].std() == pytest.approx(real[name].std(), rel=0.06), name


def test_a_weekday_appliance_rests_at_weekends(made):
    used = (made["Desktop"].reshape(-1, 7, DAY) > 50).any(axis=2).mean(axis=0)
    assert used[:5].min() > 0.95
    assert used[5:].max() == 0


def test_a_program_runs_its_phases_in_order_once(made):
    watts = made["Washer"][:30]
    phase = np.abs(watts[..., None] - [level for level, _ in PHASES]).argmin(axis=2)
    row, start, stop = runs(watts > 20)
    assert len(row) == pytest.approx(30 * 14, rel=0.03)
    for use in (phase[r, a:b] for r, a, b in zip(row, start, stop, strict=True)):
        assert use[np.r_[True, np.diff(use) != 0]].tolist() == [0, 1, 2]
    assert (stop - start).mean() == pytest.approx(65, rel=0.03)
    assert 3 < (stop - start).std() < 6  # The planted phases give 3.8.


def test_a_mode_used_once_in_fifty_stays_that_rare(made):
    boils, rare = (len(runs(made["Kettle"] > level)[0]) for level in (500, 2000))
    assert boils / (150 * 14) == pytest.approx(5, rel=0.02)
    assert rare / boils == pytest.approx(4 / 210, rel=0.2)


def test_uses_keep_to_their_hours(made):
    hours = runs(made["Kettle"] > 500)[1] % DAY / 60
    nearest = np.abs(hours[:, None] - np.array([7, 10, 13, 16, 21]) - 1 / 3).min(axis=1)
    assert (nearest < 0.75).mean() > 0.95


def test_a_cycle_keeps_its_rhythm_inrush_and_decay(made):
    watts = made["Fridge"][:20]
    (on, _), (off, _) = whole_runs(watts > 20), whole_runs(watts <= 20)
    assert on.min() >= 18 and on.max() <= 23
    assert off.min() >= 26 and off.max() <= 34  # Planted: 29 to 31. One cycle cut in two would show.
    row, start, stop = runs(watts > 20)
    whole = (start > 0) & (stop < watts.shape[1])
    shape = watts[row[whole, None], start[whole, None] + np.arange(17)].mean(axis=0)
    assert shape[0] == pytest.approx(350, rel=0.03)
    assert shape[1:] == pytest.approx(90 + 30 * np.exp(-np.arange(1, 17) / 5), abs=3)


def test_a_drifting_level_moves_in_small_steps(real, made):
    steps, real_steps = np.abs(np.diff(made["Server"][:20])), np.abs(np.diff(real["Server"]))
    assert np.median(steps) == pytest.approx(np.median(real_steps), rel=0.25)
    # Only where two segments meet, which is one step in 60, may it jump.
    assert (steps > 2 * real_steps.max()).mean() < 1 / 60


def test_a_monitor_is_on_only_while_its_desktop_is(real, made):
    monitor, desktop = made["Monitor"] > 10, made["Desktop"] > 10
    assert (monitor & ~desktop).sum() < 0.001 * monitor.sum()
    assert monitor.sum() / desktop.sum() == pytest.approx(
        (real["Monitor"] > 10).sum() / (real["Desktop"] > 10).sum(), abs=0.01
    )


def test_appliances_that_shared_their_days_still_do(tmp_path):
    rng = np.random.default_rng(1)
    stove, oven, radio = np.zeros((3, 40 * DAY))
    for day, (cooking, listening) in enumerate(rng.random((40, 2)) < 0.5):
        for watts, hour, used in ((stove, 12, cooking), (oven, 18, cooking), (radio, 9, listening)):
            at = day * DAY + hour * 60 + rng.integers(60)
            watts[at : at + 30] = used * rng.normal(900, 20, 30)
    sampler = planted.learn(planted.table(Stove=stove, Oven=oven, Radio=radio), tmp_path, epochs=0)
    days = sampler.sample(100, "7d", period="1d", seed=0)
    together = np.corrcoef([days[name].ravel() > 0 for name in ("Stove", "Oven", "Radio")])[0]
    assert together[1] > 0.7
    assert abs(together[2]) < 0.3


def test_the_mains_less_the_plugs_is_learned_as_unmetered(tmp_path):
    real = planted.home(14)[["Kettle", "Server", "Fridge"]]
    data = real[["Kettle"]].assign(Aggregate=real.sum(axis=1))
    made = planted.learn(data, tmp_path).sample(100, "7d", seed=0)
    assert list(made) == ["Kettle", "Unmetered"]
    assert np.array_equal(made.total, made["Kettle"] + made["Unmetered"])
    assert made.total.mean() == pytest.approx(data["Aggregate"].mean(), rel=0.02)
    assert made["Unmetered"].std() == pytest.approx((real["Server"] + real["Fridge"]).std(), rel=0.05)


def test_the_routine_is_learned_and_sampled_in_local_time(tmp_path):
    data = planted.table("5min", "2026-03-15", "Europe/Berlin", Lamp=np.zeros(28 * 288))
    data.loc[data.index.hour == 19, "Lamp"] = 60.0  # Through the change to summer time.
    sampler = planted.learn(data.tz_convert("UTC"), tmp_path, tz="Europe/Berlin")
    for tz, start, hours in ((None, "2027-10-30", (17, 18)), ("Asia/Kolkata", "2027-01-04", (13.5, 13.5))):
        made = sampler.sample(100, "2d", start=start, tz=tz, seed=0)
        row, begin, _ = runs(made["Lamp"] > 30)
        times = made.times[begin]
        in_utc = (times - times.astype("datetime64[D]")) / np.timedelta64(1, "h")
        assert len(row) == pytest.approx(200, abs=6)
        assert [np.median(in_utc[(begin >= 288) == later]) for later in (False, True)] == pytest.approx(
            hours, abs=0.2
        )


def test_a_gap_is_never_learned_as_if_the_recording_ran_on(tmp_path):
    """Every stretch ends and begins within a use, so that joined up they would make uses of 110 minutes."""
    rng = np.random.default_rng(0)
    day = np.zeros(DAY)
    day[:55] = day[-55:] = 500
    for hour in (4, 8, 12, 16, 19):
        day[hour * 60 : hour * 60 + 60] = 500
    watts = np.tile(np.r_[day, np.full(DAY + 137, np.nan)], 12)  # So that the cuts keep to no time of day.
    sampler = planted.learn(planted.table(Pump=watts * rng.normal(1, 0.01, len(watts))), tmp_path)
    lengths, _ = whole_runs(sampler.sample(50, "7d", seed=0)["Pump"] > 100)
    assert (lengths > 80).mean() < 0.01  # Two uses may touch. Joined up, a sixth would be so long.
