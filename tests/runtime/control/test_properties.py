"""What holds for any signals."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime import Sampler, batches
from cag_runtime.control import controlled
from cag_runtime.control.limits import cap, in_units

HOMES = 4
NAMES = st.sampled_from(["Fridge", "Kettle", "Monitor", "Washer", "HeatPump", "Car"])
SEEDS = st.integers(0, 10_000)


def signals(seed, steps, active=None):
    """Holds and limits that last from one step to many, and are lifted after `active` steps."""
    rng = np.random.default_rng(seed)
    spell = (rng.random((HOMES, steps)) < rng.choice([0.02, 0.1, 1], (HOMES, 1))).cumsum(axis=1)
    on = np.arange(steps) < (active or steps)
    held = (rng.random(steps + 1) < 0.6)[spell] & on
    return held, np.where(on, rng.choice([0, 20, 77.5, 500, np.inf, np.inf], steps + 1)[spell], np.inf)


@settings(max_examples=40)
@given(NAMES, SEEDS, st.sampled_from([70, 100, 300, 450, 900, 3600]), st.integers(0, 20))
def test_a_stream_agrees_with_sample_however_it_is_stepped_or_resumed(varied, name, seed, period, untouched):
    rng = np.random.default_rng(seed)
    lengths = rng.choice([1, 1, 2, 7, 40], 14)
    held, limit = (x.repeat(lengths, axis=1) for x in signals(seed, len(lengths)))
    held, limit = (
        np.pad(x, ((0, 0), (untouched, 0)), constant_values=v) for x, v in ((held, 0), (limit, np.inf))
    )
    options = {"seed": seed, "first": 3, "period": period, "start": "2027-03-26T09:00", "appliances": [name]}
    wanted = varied.sample(HOMES, held.shape[1] * period, hold={name: held}, limit={name: limit}, **options)[
        name
    ]
    assert (wanted <= limit).all()
    request = varied.request(HOMES, held.shape[1] * period, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_UNITS", 3)
        patch.setattr("cag_runtime.prefetch.AHEAD_STEPS", 37)
        live, at = varied.stream(HOMES, **options), untouched
        live.skip(untouched)
        for steps in lengths:
            live.hold(name, held[:, at])
            live.limit(name, limit[:, at])
            if rng.random() < 0.3:
                waiting = live.waiting
                live = varied.resume(json.loads(json.dumps(live.state(), allow_nan=False)))
                assert np.array_equal(live.waiting, waiting)
            if rng.random() < 0.15:
                live.skip(steps)
            else:
                made = live.step() if steps == 1 else live.take(steps)[name]
                assert np.array_equal(made, wanted[:, at : at + steps])
            at += steps
    unmet_wh = varied.events(request, hold={name: held}, limit={name: limit})[name].unmet_wh.sum()
    if period <= 300 or period % 300 == 0:  # Otherwise, events are capped on other steps than the stream.
        assert live.unmet_wh.sum() == pytest.approx(unmet_wh)
    assert np.array_equal(pickle.loads(pickle.dumps(live)).step(), live.step())


@given(NAMES, SEEDS, st.sampled_from([100, 300, 450, 900]))
def test_drawn_owed_and_unmet_add_up_to_the_free_energy(varied, name, seed, period):
    options = {"seed": seed, "period": period, "appliances": [name]}
    free, live = varied.sample(HOMES, "8d", **options)[name], varied.stream(HOMES, **options)
    held, limit = signals(seed, 24)
    made = []
    for hour in range(24):
        live.hold(name, held[:, hour])
        live.limit(name, limit[:, hour])
        made.append(live.take(3600 // period)[name])
    live.hold(name, False)
    live.limit(name, None)
    made = np.hstack([*made, live.take(free.shape[1] - live.position)[name]])
    assert made.min() >= 0 and np.array_equal(made[:, -50:], free[:, -50:]) and not live.owed_wh.any()
    drawn_wh, free_wh = (x.sum(axis=1, dtype=float) * period / 3600 for x in (made, free))
    np.testing.assert_allclose(drawn_wh + live.unmet_wh[:, 0], free_wh, rtol=1e-5)
    if name in ("Monitor", "Washer"):
        assert not live.unmet_wh.any()


@given(SEEDS, st.integers(1, 70))
def test_capping_is_its_rule_applied_step_by_step(seed, steps):
    rng = np.random.default_rng(seed)
    wanted, caps = (rng.choice(x, (3, steps)).astype(np.float32) for x in ([0, 50, 90], [0, 20, np.inf]))
    most = rng.choice([0, 100, 100, 100, 1000], (3, steps))
    watts, owed, lost = cap(
        wanted, caps, np.full((3, 1), 60.0), in_units(np.full((3, 1), 7.0)), in_units(most)
    )
    debt = 7
    for step in range(steps):
        drawn = np.minimum(wanted[:, step] + debt, np.minimum(caps[:, step], wanted[:, step].clip(60)))
        short = debt + wanted[:, step] - drawn
        debt = np.minimum(short, most[:, step])
        assert np.array_equal(watts[:, step], drawn)
        assert np.array_equal([owed[:, step + 1], lost[:, step]], in_units(np.array([debt, short - debt])))


@given(st.sampled_from(["Monitor", "Washer"]), SEEDS)
def test_held_uses_run_whole_in_order_and_as_soon_as_they_may(varied, name, seed):
    request = varied.request(HOMES, "5d", seed=seed, appliances=[name])
    held, _ = signals(seed, request.steps, active=500)
    before, after = (varied.events(request, hold=hold)[name] for hold in (None, {name: held}))
    free, made = (varied.generate(request, hold=hold)[name] for hold in (None, {name: held}))
    assert np.array_equal(after.profile, before.profile)
    np.testing.assert_allclose(after.energy_wh, before.energy_wh, rtol=1e-6)
    assert np.array_equal(after.waited_s, after.start_s - before.start_s)

    busy_until = np.zeros(HOMES, int)
    times = (np.array([before.start_s, before.end_s, after.start_s, after.end_s]) // 300).astype(int)
    for home, due, due_end, start, end in zip(after.profile, *times, strict=True):
        ready = max(due, busy_until[home])
        assert start == ready + held[home, ready:].argmin() or start == due == 0  # That one was running.
        assert np.array_equal(made[home, start:end], free[home, due:due_end])
        busy_until[home] = end


@given(NAMES, SEEDS)
@settings(max_examples=10)
def test_a_coarser_period_is_the_block_mean(varied, name, seed):
    held, limit = signals(seed, 48)
    coarse, fine = (
        varied.sample(
            HOMES,
            "2d",
            seed=seed,
            period=3600 // steps,
            appliances=[name],
            hold={name: held.repeat(steps, axis=1)},
            limit={name: limit.repeat(steps, axis=1)},
        )[name]
        for steps in (1, 36)
    )
    np.testing.assert_allclose(coarse, fine.reshape(HOMES, 48, -1).mean(axis=2), atol=0.01)


@given(NAMES, SEEDS, st.sampled_from([100, 300]))
@settings(max_examples=10)
def test_listed_uses_never_overlap_and_hold_the_energy_of_their_watts(varied, name, seed, period):
    request = varied.request(HOMES, "2d", seed=seed, period=period, appliances=[name])
    held, limit = signals(seed, request.steps)
    control = {"hold": {name: held}, "limit": {name: limit}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_VALUES", 400)
        patch.setattr(controlled, "CAPPED_VALUES", 50)
        uses = varied.events(request, **control)[name]
    assert all(map(np.allclose, uses, varied.events(request, **control)[name]))
    assert (uses.start_s[1:] >= uses.end_s[:-1])[np.diff(uses.profile) == 0].all()
    sums = np.pad(varied.generate(request, **control)[name].cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    start, end = (sums[uses.profile, (x / period).astype(int)] for x in (uses.start_s, uses.end_s))
    np.testing.assert_allclose(uses.energy_wh, (end - start) * period / 3600, atol=1e-6)


@pytest.mark.parametrize("changes", [{}, {"power_w": [1500, 3000], "stretch": 0.3}])
def test_bundled_appliances_agree_between_a_stream_and_sample(changes, monkeypatch):
    monkeypatch.setattr("cag_runtime.prefetch.AHEAD_STEPS", 500)
    entries = [{"model": "town", "appliance": x, "share": 1} for x in ("Dishwasher", "Kettle")]
    entries = [x | changes for x in [*entries, {"model": "cars", "appliance": "Car"}]]
    windows = [
        {"appliance": x["appliance"], "start": "07:00", "end": "21:00", "release": "1h"} for x in entries
    ]
    windows.append({"appliance": "Dishwasher", "limit_w": 1200, "share": 0.5})
    homes = Sampler.from_scenario({"appliances": entries, "control": windows})
    wanted, live = homes.sample(8, 3000 * 60, period=60, seed=0), homes.stream(8, period=60, seed=0)
    for lo in range(0, 3000, 200):
        block = live.take(200)
        assert all(np.array_equal(block[name], wanted[name][:, lo : lo + 200]) for name in wanted)


@pytest.mark.parametrize(
    "name", ["CoffeeMaker", "Desktop", "Dishwasher", "Monitor", "Television", "WashingMachine"]
)
def test_held_uses_of_the_household_keep_their_energy(name):
    household = Sampler.load()
    request = household.request(6, "8d", seed=0, appliances=[name])
    held = {name: abs(np.arange(request.steps) / 8640 - 4) < 1.5}
    before, after = (household.events(request, hold=hold)[name] for hold in (None, held))
    assert after.waited_s.any()
    for home in range(request.n):
        whole_wh = after.energy_wh[after.profile == home][:-1]  # The end of the profile may cut the last.
        np.testing.assert_allclose(whole_wh, before.energy_wh[before.profile == home][: len(whole_wh)], 1e-3)
