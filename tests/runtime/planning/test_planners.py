"""The planners on schedules and programs written by hand, so that the right answer is known."""

from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cag_runtime.clock import Clock
from cag_runtime.homes.away import draw_away
from cag_runtime.homes.home import Home
from cag_runtime.homes.memory import correlations, lasting_normal
from cag_runtime.homes.span import Span
from cag_runtime.model.homes import Away
from cag_runtime.model.programs import one_path
from cag_runtime.model.schedules import SURE, Chain, Cycle, Days, Habit, UseType
from cag_runtime.planning.cycle import CyclePlanner
from cag_runtime.planning.habit import HabitPlanner
from cag_runtime.planning.layout import Layout
from cag_runtime.planning.plans import PlannedUses

DAY = 1440
MONDAY_MS = 1_799_020_800_000  # The 4th of January 2027.
DAYS = Days(np.full(7, -SURE), np.zeros((7, 0)), 1.0, {"x": 1.0}, np.array([1.0, 0, 0]))


def span(n, days, zone=None, origin=MONDAY_MS):
    return Span(0, 0, n, 0, days * DAY, Clock(60_000, origin, zone))


def program(*lengths, gap=None):
    distribution = np.array(lengths, float)
    return replace(
        one_path(distribution, np.array([0]), distribution[None, :1]), gap=gap and np.array(gap, float)
    )


def chain(closes):
    return Chain((UseType(np.array([0]), closes),), np.ones((2, 1)), np.ones((2, 1, 1)), np.ones((3, 1)))


def habit(hours, per_hour, use, days=DAYS, block_days=1):
    hazard, borders_s = np.array([per_hour] * 2, float), np.array(hours) * 3600.0
    schedule = Habit(days, chain(True), np.array([0, 1.0, 0]), borders_s, hazard, 10, block_days)
    return HabitPlanner([schedule], [(use,)])


def plan(planner, over, home=Home()):  # noqa: B008
    return planner.plan(over, over.keys("test"), np.zeros(over.n, int), home)


TIMER = habit([0, 20, 20 + 1 / 60, 24], [0, 1200, 0], program(600))
CROWDED = habit([0, 24], [0.3], program(30, 200, 1300), block_days=2)
FRIDGE = CyclePlanner([Cycle(DAYS, chain(False), np.zeros(0, int), 800)], [(program(18, 22, gap=(27, 33)),)])


def test_a_timer_starts_every_day_at_its_minute_by_the_wall_clock():
    march = span(20, 14, ZoneInfo("Europe/Berlin"), MONDAY_MS + 77 * 86_400_000)
    uses = plan(TIMER, march)
    assert set(march.clock.wall_times(uses.start) // 60_000 % DAY) == {20 * 60}
    assert set(uses.stop - uses.start) == {600}
    assert len(uses.start) == 20 * 15  # With the night that is under way at the start.


def test_a_hazard_gives_the_starts_of_a_counter_with_dead_time():
    uses = plan(habit([0, 24], [0.5], program(50)), span(200, 14))
    # Each start takes two hours of waiting, 50 minutes of use and 10 of rest.
    assert (uses.start >= 0).sum() / (200 * 14) == pytest.approx(24 / 3, rel=0.02)


def test_a_day_that_is_not_empty_has_a_start_however_low_its_hazard():
    days = replace(DAYS, empty=np.array([-SURE] * 4 + [0, SURE, SURE]))
    uses = plan(habit([0, 8, 18, 24], [0, 1e-4, 0], program(30), days), span(500, 7))
    assert np.bincount(uses.start // DAY, minlength=7) / 500 == pytest.approx(
        [1, 1, 1, 1, 0.5, 0, 0], abs=0.05
    )


def test_nothing_starts_while_the_home_is_away_but_a_cycle_runs_on():
    home, over = Home(away=Away(0.3, np.array([3.0, 9.0]))), span(30, 56)
    away = home.is_away(over, over.clock.days(0, over.hi))
    for planner, share in ((TIMER, 0), (FRIDGE, away.mean())):
        uses = plan(planner, over, home)
        uses = uses.select(uses.start >= 0)
        assert away[uses.profile, uses.start // DAY].mean() == pytest.approx(share, abs=0.01)


def test_a_cycle_keeps_its_rhythm_across_its_blocks():
    uses = plan(FRIDGE, span(20, 7))
    periods = np.diff(uses.start)[np.diff(uses.profile) == 0]
    assert periods.min() >= 42 and periods.max() <= 58
    assert periods.mean() == pytest.approx(50, rel=0.005)


@pytest.mark.parametrize("planner", [TIMER, CROWDED, FRIDGE], ids=["timer", "crowded", "cycle"])
@given(lo=st.integers(0, 9 * DAY), steps=st.integers(1, 3 * DAY))
def test_any_span_is_planned_as_the_whole_is_and_no_uses_overlap(planner, lo, steps):
    whole = span(6, 12, ZoneInfo("Europe/Berlin"), MONDAY_MS + 77 * 86_400_000)
    part = replace(whole, lo=lo, hi=lo + steps)
    expected, uses = plan(planner, whole).within(part), plan(planner, part)
    assert np.array_equal(uses.start, expected.start) and np.array_equal(uses.key, expected.key)
    assert np.array_equal(uses.stop.clip(max=part.hi), expected.stop.clip(max=part.hi))
    assert (uses.stop[:-1] <= uses.start[1:])[np.diff(uses.profile) == 0].all()


def laid(program, lengths):
    each = np.arange(len(lengths))
    return Layout([(program,)], [None]).lay(
        PlannedUses(each, each * 0, lengths, lengths, each * 0, *[span(len(each), 1).keys("x")] * 2)
    )


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=20))
def test_segments_fill_their_use_and_a_timer_does_not_stretch(lengths):
    three = one_path(np.ones(1), np.arange(3), np.array([[10.0, 30], [40, 40], [5, 50]]))
    segments = laid(replace(three, stiff=np.array([1])), np.array(lengths))
    steps = segments.lengths().reshape(-1, 3)
    assert steps.sum(axis=1).tolist() == lengths and steps.min() >= 0
    assert (steps[np.array(lengths) > 40, 1] == 40).all()


def test_a_phase_of_many_segments_gets_more_of_them_in_a_longer_use():
    moves = np.array([[0, 1, 1], [1, 1, 0.98], [1, 2, 0.02]])
    looping = replace(
        one_path(np.ones(1), np.array([0]), np.array([[10.0]])), moves=moves, due=np.array([0.98])
    )
    segments = laid(looping, np.repeat([200, 2000], 100))
    assert np.median(np.bincount(segments.use).reshape(2, -1), axis=1) == pytest.approx([20, 200], rel=0.1)


def test_lasting_draws_have_the_correlations_that_fitting_expects():
    shares, keys = np.array([0.2, 0.5, 0.3]), span(3000, 1).keys("x")
    draws = lasting_normal(keys, np.arange(100, 140), shares)
    assert draws.std() == pytest.approx(1, abs=0.02)
    seen = [(draws[:, lag:] * draws[:, :-lag]).mean() for lag in (1, 3, 12)]
    assert seen == pytest.approx(correlations(np.array([1, 3, 12])) @ shares, abs=0.03)
    assert np.array_equal(lasting_normal(keys, np.arange(117, 119), shares), draws[:, 17:19])


def test_spells_away_have_their_share_and_need_no_earlier_days():
    keys, lengths = span(500, 1).keys("x"), np.array([3.0, 7, 14])
    away = draw_away(keys, np.arange(20_000, 20_365), 0.1, lengths)
    assert away.mean() == pytest.approx(0.1, abs=0.01)
    assert np.array_equal(draw_away(keys, np.arange(20_100, 20_101), 0.1, lengths), away[:, 100:101])
