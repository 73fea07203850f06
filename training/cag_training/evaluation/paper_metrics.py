"""The paper's eight metrics (section 4.3), on (windows, steps) arrays of watts."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr
from sklearn.cluster import KMeans
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from cag_runtime.arrays import Bools, Floats, Ints
from cag_runtime.model.schema import require
from cag_training.paper.features import shape_features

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
MOST_MATCHED = 2000  # Fidelity and diversity are means over a random so many windows.
SPLITS = 10  # Random halvings that real data's own scores are averaged over.


def paper_metrics(real: Floats, generated: Floats, clusters: int = 4, seed: int = 0) -> dict[str, float]:
    """Lower is better, but for `cluster_coverage` (1 is best) and `diversity_rmse_w` (the real one is)."""
    real, generated = _checked(real, 1), _checked(generated, 1)
    require(real.shape[1] == generated.shape[1], "real and generated windows must be of one length")
    scores = _of_sets(*_describe([real, generated], clusters, seed)) | {
        "fidelity_rmse_w": _fidelity(real, _some(generated, seed)),
        "period_error": _period_error(real, generated),
        "diversity_rmse_w": _diversity(_some(generated, seed)),
    }
    return {name: scores[name] for name in METRICS}


def real_against_real(real: Floats, clusters: int = 4, seed: int = 0) -> dict[str, float]:
    """What real data scores on `paper_metrics`.

    Fidelity and period match each window among the others, and diversity is that of them all. The
    rest compare two sets, so one random half stands for the generated windows.
    """
    real = _checked(real, 2)
    rng, (described,) = np.random.default_rng(seed), _describe([real], clusters, seed)
    splits = [np.array_split(rng.permutation(len(real)), 2) for _ in range(SPLITS)]
    halves = [_of_sets(described.only(one), described.only(other)) for one, other in splits]
    scores = {name: float(np.mean([half[name] for half in halves])) for name in halves[0]} | {
        "fidelity_rmse_w": _fidelity(real, _some(real, seed), among_real=True),
        "period_error": _period_error(real, real, among_real=True),
        "diversity_rmse_w": _diversity(_some(real, seed)),
    }
    return {name: scores[name] for name in METRICS}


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


class _Described(NamedTuple):
    """Windows with their standardised shape features and their reference clusters."""

    watts: Floats
    features: Floats
    members: Bools  # (windows, clusters)

    def only(self, rows: Ints) -> "_Described":
        return _Described(self.watts[rows], self.features[rows], self.members[rows])


def _describe(sides: list[Floats], clusters: int, seed: int) -> list[_Described]:
    """The first side is the real one, which sets both the features' scale and the reference clusters."""
    raw = [shape_features(windows) for windows in sides]
    features = list(map(StandardScaler().fit(raw[0]).transform, raw))
    count = min(clusters, len(np.unique(features[0].round(4), axis=0)))
    reference = KMeans(count, n_init=10, random_state=seed).fit(features[0])
    members = [reference.predict(side)[:, None] == np.arange(count) for side in features]
    return list(map(_Described, sides, features, members))


def _of_sets(real: _Described, generated: _Described) -> dict[str, float]:
    """The metrics that compare two distributions."""
    p, q = real.members.mean(axis=0), generated.members.mean(axis=0)
    return {
        "mean_error_w": float(abs(generated.watts.mean() - real.watts.mean())),
        "sd_error_w": float(abs(generated.watts.std() - real.watts.std())),
        "feature_fid": frechet_distance(real.features, generated.features),
        "cluster_coverage": float((q > 0).mean()),
        "cluster_js": float((rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum() / 2),
    }


def _some(windows: Floats, seed: int) -> Floats:
    return windows[np.random.default_rng(seed).permutation(len(windows))[:MOST_MATCHED]]


def _fidelity(real: Floats, windows: Floats, among_real: bool = False) -> float:
    """A window that is among the real ones is its own nearest, so the second nearest counts."""
    distances, _ = NearestNeighbors(n_neighbors=1 + among_real).fit(real).kneighbors(windows)
    return float(distances[:, -1].mean() / np.sqrt(real.shape[1]))


def _diversity(windows: Floats) -> float:
    pairs = len(windows) * (len(windows) - 1)
    return float(euclidean_distances(windows).sum() / max(pairs, 1) / np.sqrt(windows.shape[1]))


def _period_error(real: Floats, windows: Floats, among_real: bool = False) -> float:
    """Each period is matched with the real one nearest in frequency; of two as near, the shorter."""
    known, counts = np.unique(dominant_periods(real), return_counts=True)
    periods = dominant_periods(windows)
    apart = np.abs(1 / periods[:, None] - 1 / known).round(12)
    if among_real:
        apart[(apart == 0) & (counts == 1)] = np.inf
    return float(np.abs(periods - known[apart.argmin(axis=1)]).mean())
