import gc
import json
import multiprocessing
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cag_runtime import CagError, Sampler, prefetch

OPTIONS = {"seed": 3, "first": 5, "start": "2027-01-04T22:00", "appliances": ["Monitor", "Fridge"]}


@pytest.fixture(scope="module")
def expected(sampler):
    """(steps, profiles, appliances)"""
    return np.stack(list(sampler.sample(3, "30d", **OPTIONS).values())).T


@settings(max_examples=15)
@given(
    moves=st.lists(
        st.tuples(st.sampled_from(["step", "take", "skip", "resume"]), st.integers(1, 400)), max_size=8
    )
)
def test_a_stream_gives_the_values_of_sample_however_it_is_stepped(sampler, expected, moves):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prefetch, "AHEAD_STEPS", 300)
        patch.setattr(prefetch, "AHEAD_VALUES", 16 * 600)  # Two profiles are refilled together.
        live, at = sampler.stream(3, **OPTIONS), 0
        for move, steps in moves:
            if move == "skip":
                live.skip(steps)
            elif move == "step":
                assert np.array_equal([live.step() for _ in range(steps)], expected[at : at + steps])
            else:
                live = sampler.resume(json.loads(json.dumps(live.state()))) if move == "resume" else live
                block = live.take(steps)
                assert np.array_equal(np.stack(list(block.values())).T, expected[at : at + steps])
                assert block.times[0] == np.datetime64("2027-01-04T21:00") + np.timedelta64(300 * at, "s")
            at += steps


@pytest.mark.parametrize(("model", "period"), [("household", "10s"), ("town", "15min"), ("london", "1h")])
def test_many_small_buffers_give_the_values_of_sample(model, period, monkeypatch):
    monkeypatch.setattr(prefetch, "AHEAD_STEPS", 150)
    monkeypatch.setattr(prefetch, "AHEAD_VALUES", 40_000)
    sampler, n = Sampler.load(model), 40
    live = sampler.stream(n, seed=0, period=period, first=3)
    made = sampler.sample(n, 160 * live.period_s, seed=0, period=period, first=3)
    assert np.array_equal([live.step() for _ in range(160)], np.stack(list(made.values())).T)


@pytest.mark.parametrize("period", ["5min", "450s", "1h"])
def test_a_stream_runs_on_from_one_kept_plan_to_the_next(sampler, monkeypatch, period):
    monkeypatch.setattr(prefetch, "AHEAD_STEPS", 70)
    options = OPTIONS | {"period": period, "appliances": ["Monitor", "Washer", "Server"]}
    wanted, live = sampler.sample(2, "3d", **options), sampler.stream(2, **options)
    assert np.array_equal([live.step() for _ in wanted.times], np.stack(list(wanted.values())).T)


@pytest.mark.parametrize("model", ["heatpump", "london"])
def test_a_stream_of_long_steps_runs_on_past_the_days_that_it_generates_ahead(model):
    sampler = Sampler.load(model)
    wanted, live = (
        sampler.sample(2, f"{2 * prefetch.MOST_AHEAD_DAYS + 1}d", seed=0),
        sampler.stream(2, seed=0),
    )
    assert np.array_equal([live.step() for _ in wanted.times], np.stack(list(wanted.values())).T)


def test_a_step_that_was_handed_out_never_changes(sampler, expected):
    live = sampler.stream(3, **OPTIONS)
    first = live.step()
    for _ in range(20_000):
        live.step()
    assert first.dtype == np.float32 and np.array_equal(first, expected[0])


def test_a_stream_resumes_in_another_process(sampler, model_path, expected):
    live = sampler.stream(3, **OPTIONS)
    live.take(777)
    code = """
import json, sys
from cag_runtime import Sampler
print(Sampler.load(sys.argv[1]).resume(json.load(sys.stdin)).step().tolist())
"""
    done = subprocess.run(
        [sys.executable, "-c", code, model_path],
        input=json.dumps(live.state()),
        capture_output=True,
        text=True,
    )
    assert json.loads(done.stdout) == expected[777].tolist()


def test_another_model_or_a_broken_state_is_refused(sampler, released):
    state = sampler.stream(appliances=["Kettle"]).state()
    with pytest.raises(CagError, match="another model"):
        Sampler.load(released / "clockless.json").resume(state)
    with pytest.raises(CagError, match="lacks the key 'request'"):
        sampler.resume({"format": 1, "model": state["model"]})
    for origin_s in (-1e15, 1e15):
        with pytest.raises(CagError, match="the year"):
            sampler.resume(state | {"request": state["request"] | {"origin_s": origin_s}})


@pytest.mark.parametrize(
    "load",
    [
        lambda: Sampler.load("cars"),
        lambda: Sampler.from_scenario({"appliances": [{"model": "cars"}], "noise_w": 2}),
    ],
)
def test_a_state_resumes_on_the_successor_of_a_bundled_model_with_a_warning(load, caplog):
    live = load().stream(2, seed=0)
    live.skip(7)
    state = live.state()
    assert load().resume(state).position == 7 and "earlier release" not in caplog.text
    assert load().resume(state | {"model": "0" * 64}).position == 7 and "earlier release" in caplog.text
    with pytest.raises(CagError, match="another model"):
        Sampler.from_scenario({"appliances": [{"model": "cars", "share": 0.5}]}).resume(state)


def test_a_state_with_only_a_hash_resumes_on_bundled_models_that_have_its_appliances(sampler, caplog):
    state = Sampler.load("town").stream(appliances=["Fridge"]).state() | {"format": 2, "model": "0" * 64}
    del state["by_name"]
    assert Sampler.load("town").resume(state).appliances == ["Fridge"] and "earlier release" in caplog.text
    for other in (Sampler.load("cars"), sampler):
        with pytest.raises(CagError, match="another model"):
            other.resume(state)


def test_a_stream_warns_when_it_reaches_a_month_that_was_never_seen(released, caplog):
    live = Sampler.load(released.with_name("composed") / "home.json").stream(start="2027-02-28", period="1h")
    assert not caplog.text
    for _ in range(2 * 24):
        live.step()
    assert "never saw Mar" in caplog.text


def test_memory_stays_constant(sampler, monkeypatch):
    monkeypatch.setattr(prefetch, "AHEAD_STEPS", 1024)
    live = sampler.stream(2, appliances=["Fridge"], seed=0)
    held = []
    tracemalloc.start()
    for _ in range(4):
        for _ in range(50):  # Enough to fill the small cache of calendars.
            live.take(500)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[1] + 50_000


def total(sampler):
    return sampler.sample(2, "2h", seed=0).total


@pytest.mark.filterwarnings("ignore:This process.*is multi-threaded")
def test_a_sampler_survives_pickling_threads_and_forks(sampler, model_path):
    wanted = total(sampler)
    assert np.array_equal(total(pickle.loads(pickle.dumps(sampler))), wanted)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(made, wanted) for made in pool.map(total, [Sampler.load(model_path)] * 8))
    if "fork" in multiprocessing.get_all_start_methods():
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(int((total(sampler) != wanted).any()))
        )
        child.start()
        child.join(30)
        assert child.exitcode == 0
