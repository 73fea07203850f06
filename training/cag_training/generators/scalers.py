"""Scalers: for each cluster, the monotone map from its generator's output to watts."""

import numpy as np
import torch

from cag_runtime.arrays import Floats, totals, unroll
from cag_training.generators.crops import Crops
from cag_training.generators.networks.shaped import ShapedNetwork

KNOTS = 25
PROBE_ROWS = 1024  # Per cluster. Its level is drawn per row, so this sets how exact its mean is.


@torch.no_grad()
def fit_scaler(
    network: ShapedNetwork, crops: Crops, cluster: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """A cluster's scaler, and the mean watts that it gives. It also sets the network's bounds."""
    # Probe the blocks of segments as long as the real ones, each as often as it occurs.
    lengths, width = crops.lengths[crops.labels == cluster], network.width
    owner, block = unroll(-(-lengths // width))
    drawn = np.linspace(0, len(block), PROBE_ROWS, endpoint=False).astype(np.int64)
    block, length = block[drawn], lengths[owner[drawn]]
    as_floats = torch.tensor(np.stack([length, block]), dtype=torch.float32)
    noise = network.noise(as_floats[1, :, None], rng)
    made = network.shape(noise, torch.full((PROBE_ROWS,), cluster), *as_floats).numpy()
    made = np.sort(made[np.arange(width) < (length - block * width)[:, None]])
    low, high = made[0] - 1e-4, made[-1] + 1e-4
    network.bounds[cluster] = torch.tensor([2 / (high - low), -(high + low) / (high - low)])

    places = ((made - low) / (high - low) * (KNOTS - 1)).clip(0, KNOTS - 1.001).astype(float)
    scaler_w = _quantile_map(places, np.sort(crops.watts[crops.sample_labels == cluster]).astype(float))
    return scaler_w, float(np.interp(places, np.arange(KNOTS), scaler_w).mean())


def _quantile_map(places: Floats, real: Floats) -> Floats:
    """Watts at each knot, from sorted outputs (in knots) and sorted real watts.

    The knots start at their matching quantiles. Where many outputs lie between two knots that says
    too little, so each knot is then moved by the mean error around it, which also corrects the mean.
    """
    # Each output stands for an equal share of the real values, and should give their mean.
    borders = np.linspace(0, len(real), len(places) + 1)
    sums = np.interp(borders, np.arange(len(real) + 1), np.r_[0, real.cumsum()])
    wanted = np.diff(sums) / np.diff(borders)
    watts = wanted[places.searchsorted(np.arange(KNOTS)).clip(max=len(places) - 1)]
    below, above = places.astype(np.int64), places % 1

    def around(values: Floats) -> Floats:
        return totals(below, values * (1 - above), KNOTS) + totals(below + 1, values * above, KNOTS)

    # Between its neighbours' first values, so that a level that the meter often reads stays exact.
    least, most = np.r_[real[0], watts[:-1]], np.r_[watts[1:], real[-1]]
    mass = around(np.ones(len(places))) + 1
    for _ in range(6):
        error = wanted - np.interp(places, np.arange(KNOTS), watts)
        watts = np.sort((watts + around(error) / mass).clip(least, most))
    digits = max(3 - int(np.log10(max(real[-1] - real[0], 1e-6))), 1)
    return np.asarray(watts.round(digits))
