"""The checks of a population that need held-out homes: two detectors, and whether it remembers its homes."""

import numpy as np
from sklearn.metrics.pairwise import nan_euclidean_distances

from cag_runtime.arrays import Floats, Ints
from cag_training.evaluation.detector import forest_auc
from cag_training.evaluation.measures import Score
from cag_training.evaluation.memory import membership
from cag_training.evaluation.population.measures import FLOOR_W, Census, known_mean, persistence

MOST_DAYS = 8000  # Of each side.
FEWEST_SLOTS = 8  # A day of fewer has no shape to judge.
TIMES_OF_DAY = 12
LAGS = (1, 2, 4)  # In steps.
ROUNDING_W = 4  # Noise of this size hides a meter's rounding, which is no property of the home.
SHARES = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)


def held_out_scores(
    seen: Census, twins: Census, unseen: Census, its_twins: Census, seed: int
) -> dict[str, Score]:
    """For a detector's own score on real data, half of the fitted homes play the generated ones."""
    rng, scores, homes = np.random.default_rng(seed), {}, seen.everyone
    by_model = [(x, x.everyone) for x in (seen, twins, unseen, its_twins)]
    by_real = [(seen, homes[1::2]), (seen, homes[::4]), by_model[2], (seen, homes[2::4])]
    describers = {"days": _describe_days, "homes": _describe_homes}
    for name, describe in describers.items() if seen.fleet.watts.shape[2] >= FEWEST_SLOTS else ():
        features = ([describe(census, chosen, rng) for census, chosen in x] for x in (by_model, by_real))
        model, own = (forest_auc(sides, rng) if all(map(len, sides)) else None for sides in features)
        if model is not None:
            scores[name] = Score(model, own, own)

    # Fitted and held-out homes have as many twins each, so that sharing a twin's gaps favours neither.
    generated = np.vstack([_signatures(twins), _signatures(its_twins)])
    to_seen, to_unseen = (
        np.nanmin(nan_euclidean_distances(_signatures(x), generated), 1) for x in (seen, unseen)
    )
    scores["members"] = membership(to_seen, to_unseen, np.arange(len(to_seen) + len(to_unseen)), rng)
    return scores


def _signatures(census: Census) -> Floats:
    return np.log(census.mean_days + FLOOR_W).reshape(len(census.mean_w), -1)


def _logs(watts: Floats, rng: np.random.Generator) -> Floats:
    noise = ROUNDING_W * rng.standard_normal(watts.shape, np.float32)
    logs: Floats = np.log((watts + noise).clip(0) + FLOOR_W)
    return logs


def _by_time(days: Floats) -> list[Floats]:
    return [known_mean(x, -1) for x in np.array_split(days, min(TIMES_OF_DAY, days.shape[-1]), axis=-1)]


def _describe_days(census: Census, homes: Ints, rng: np.random.Generator) -> Floats:
    """Per whole day: its level, its shape, and how it moves from step to step."""
    whole = np.argwhere(np.isfinite(census.fleet.watts.sum(axis=2)[homes]))
    if not len(whole):
        return np.zeros((0, 0))
    home, day = rng.permutation(whole)[:MOST_DAYS].T
    logs = _logs(census.fleet.watts[homes[home], day], rng)
    shapes, changes = logs - logs.mean(axis=1, keepdims=True), np.diff(logs)
    echoes = [(shapes[:, lag:] * shapes[:, :-lag]).mean(axis=1) / (shapes.var(axis=1) + 1e-9) for lag in LAGS]
    spreads = [np.quantile(x, SHARES, axis=1).T for x in (shapes, changes, np.abs(changes))]
    return np.column_stack([logs.mean(axis=1), *_by_time(shapes), *echoes, *spreads])


def _describe_homes(census: Census, homes: Ints, rng: np.random.Generator) -> Floats:
    """Per home: its levels, its mean day, its year, and its traits. What it does not show counts as 0."""
    rows = []
    for home, weekly in zip(homes, persistence(census.daily_w[homes], 7), strict=True):
        logs = _logs(census.fleet.watts[home], rng)
        level, daily = known_mean(logs, (0, 1)), known_mean(logs, 1)
        by_part = np.log(known_mean(census.mean_days[home], 1) + FLOOR_W) - np.log(
            census.mean_w[home] + FLOOR_W
        )
        rows.append(
            np.r_[
                np.quantile(logs[~np.isnan(logs)], (0.01, *SHARES[1:], 0.99)),
                _by_time(known_mean(logs, 0) - level),
                by_part,
                known_mean((daily - level) ** 2, 0),
                known_mean(np.abs(np.diff(logs)), (0, 1)),
                [trait[home] for trait in census.traits.values()],
                weekly,
            ]
        )
    features: Floats = np.nan_to_num(np.array(rows))
    return features
