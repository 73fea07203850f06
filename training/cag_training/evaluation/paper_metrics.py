"""The paper's eight metrics (section 4.3), on (windows, steps) arrays of watts."""

import numpy as np
import pandas as pd
from scipy.special import rel_entr
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from cag_runtime.arrays import Bools, Floats
from cag_runtime.errors import require
from cag_training.evaluation.activity import MOST_EXAMPLES, MOST_VALUES, Activity, all_windows, as_days
from cag_training.evaluation.tallies import halvings
from cag_training.paper.clustering import shape_features
from cag_training.twins import Comparison
from cag_training.windows import PAPER_STEPS

METRICS = {  # Their keys and names, in the order of the paper's tables.
    "mean_error_w": "Mean error (W)",
    "sd_error_w": "Standard-deviation error (W)",
    "fidelity_rmse_w": "Fidelity RMSE (W)",
    "period_error": "Period error (steps)",
    "feature_fid": "Feature FID",
    "diversity_rmse_w": "Diversity RMSE (W)",
    "cluster_coverage": "Cluster coverage",
    "cluster_js": "Cluster JS divergence",
}


def paper_section(both: Comparison, activity: Activity, seed: int) -> dict[str, dict[str, float]]:
    """The metrics of one home's model, each beside what its real data scores. Empty under two windows."""
    steps = min(PAPER_STEPS, activity.unbroken_steps)
    real = all_windows(both.real[0], steps)
    if min(real.shape) < 2:
        return {}
    generated = all_windows(as_days(both.generated[: max(1, MOST_VALUES // both.real.size)]), steps)
    model, own = paper_metrics(real, generated, seed=seed), real_against_real(real, seed=seed)
    return {name: {"model": model[name], "real": own[name]} for name in model}


def paper_metrics(real: Floats, generated: Floats, clusters: int = 4, seed: int = 0) -> dict[str, float]:
    """Lower is better, but for `cluster_coverage` (1 is best) and `diversity_rmse_w` (the real one is)."""
    real, generated = _checked(real, 1), _checked(generated, 1)
    require(real.shape[1] == generated.shape[1], "real and generated windows must be of one length")
    windows = np.vstack([real, generated])
    return _scores(windows, len(real), [np.arange(len(windows)) < len(real)], clusters, seed)


def real_against_real(real: Floats, clusters: int = 4, seed: int = 0) -> dict[str, float]:
    """What real data scores on `paper_metrics`.

    Fidelity and period match each window among the others, and diversity is that of them all. The
    rest compare two sets, so one random half stands for the generated windows.
    """
    real = _checked(real, 2)
    return _scores(real, len(real), halvings(real, seed), clusters, seed)


def dominant_periods(windows: Floats) -> Floats:
    """In steps, by each window's highest spectral peak. A flat window counts as one slow cycle."""
    spectrum = np.abs(np.fft.rfft(windows - windows[:, :1], axis=1))[:, 1:]
    # A lone spike has a flat spectrum, whose peak rounding must not choose: ties go to the slowest.
    peaks = (spectrum >= spectrum.max(axis=1, keepdims=True) * (1 - 1e-9)).argmax(axis=1)
    periods: Floats = windows.shape[1] / (peaks + 1)
    return periods


def frechet_distance(one: Floats, other: Floats) -> float:
    """Between the normal distributions fitted to two (rows, features) arrays."""
    # With C = R'R, the trace of the matrix root is the sum of the singular values of one R times the other.
    a, b = (np.linalg.qr(x - x.mean(axis=0), mode="r") / np.sqrt(max(len(x) - 1, 1)) for x in (one, other))
    spread = (a**2).sum() + (b**2).sum() - 2 * np.linalg.norm(a @ b.T, "nuc")
    return max(0.0, float(((one.mean(axis=0) - other.mean(axis=0)) ** 2).sum() + spread))


def _checked(windows: Floats, fewest: int) -> Floats:
    windows = np.asarray(windows, float)
    require(
        windows.ndim == 2 and len(windows) >= fewest and windows.shape[1] >= 2 and np.isfinite(windows).all(),
        f"the metrics need finite watts shaped (windows, steps), at least ({fewest}, 2), not {windows.shape}",
    )
    return windows


def _scores(windows: Floats, count: int, splits: list[Bools], clusters: int, seed: int) -> dict[str, float]:
    """The first `count` windows are real, and set the features' scale and the reference clusters.

    The rest, if any, are generated. Each split marks the rows of one set, to compare with all the others.
    """
    features = shape_features(windows)
    features = StandardScaler().fit(features[:count]).transform(features)
    clusters = min(clusters, len(np.unique(features[:count].round(4), axis=0)))
    labels = KMeans(clusters, n_init=10, random_state=seed).fit(features[:count]).predict(features)

    def of_sets(one: Bools, other: Bools) -> dict[str, float]:
        p, q = (np.bincount(labels[rows], minlength=clusters) / rows.sum() for rows in (one, other))
        return {
            "mean_error_w": abs(windows[other].mean() - windows[one].mean()),
            "sd_error_w": abs(windows[other].std() - windows[one].std()),
            "feature_fid": frechet_distance(features[one], features[other]),
            "cluster_coverage": (q > 0).mean(),
            "cluster_js": (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum() / 2,
        }

    scores = pd.DataFrame([of_sets(split, ~split) for split in splits]).mean()
    real, among_real = windows[:count], count == len(windows)
    judged = real if among_real else windows[count:]
    some = judged[np.random.default_rng(seed).permutation(len(judged))[:MOST_EXAMPLES]]
    # A window that is among the real ones is its own nearest, so the second nearest counts.
    nearest, _ = NearestNeighbors(n_neighbors=1 + among_real).fit(real).kneighbors(some)
    pairs, root_steps = max(len(some) * (len(some) - 1), 1), np.sqrt(windows.shape[1])
    scores["fidelity_rmse_w"] = nearest[:, -1].mean() / root_steps
    scores["diversity_rmse_w"] = euclidean_distances(some).sum() / pairs / root_steps
    scores["period_error"] = _period_error(real, judged, among_real)
    return {name: float(scores[name]) for name in METRICS}


def _period_error(real: Floats, windows: Floats, among_real: bool) -> float:
    """Each period is matched with the real one nearest in frequency; of two as near, the shorter."""
    known, counts = np.unique(dominant_periods(real), return_counts=True)
    periods = dominant_periods(windows)
    apart = np.abs(1 / periods[:, None] - 1 / known).round(12)
    if among_real:
        apart[(apart == 0) & (counts == 1)] = np.inf
    return float(np.abs(periods - known[apart.argmin(axis=1)]).mean())
