"""Scalers: for each cluster, the monotone map from its generator's output to watts."""

import numpy as np
import torch

from cag_runtime.arrays import Floats
from cag_training.crops import Crops
from cag_training.networks.shaped import ShapedNetwork

KNOTS = 49
PROBE_ROWS = 1024  # Per cluster. Its level is drawn per row, so this sets how exact its mean is.
TAIL = 1e-4  # The share of outputs that is clipped at each end.


@torch.no_grad()
def fit_scalers(
    network: ShapedNetwork, crops: Crops, rng: np.random.Generator
) -> tuple[list[Floats], Floats]:
    """Match the quantiles of each cluster's output to those of its real watts, and set the network's bounds.

    Also returns, per cluster, the output's standard deviation over that of the real values.
    """
    scalers, liveliness, width = [], [], network.width
    order = np.argsort(crops.sample_labels, kind="stable")
    samples = np.split(order, np.bincount(crops.sample_labels).cumsum()[:-1])
    for cluster, members in enumerate(samples):
        # Probe the blocks of segments as long as the real ones, each as often as it occurs.
        lengths = crops.lengths[crops.labels == cluster]
        blocks = -(-lengths // width)
        drawn = np.linspace(0, blocks.sum(), PROBE_ROWS, endpoint=False).astype(np.int64)
        owner = blocks.cumsum().searchsorted(drawn, side="right")
        block, length = drawn - (blocks.cumsum() - blocks)[owner], lengths[owner]
        as_floats = torch.tensor(np.stack([length, block]), dtype=torch.float32)
        noise = network.noise(as_floats[1, :, None], rng)
        made = network.shape(noise, torch.full((PROBE_ROWS,), cluster), *as_floats).numpy()
        made = np.sort(made[np.arange(width) < (length - block * width)[:, None]])
        low, high = made[int(TAIL * len(made))] - 1e-4, made[-1 - int(TAIL * len(made))] + 1e-4
        network.bounds[cluster] = torch.tensor([2 / (high - low), -(high + low) / (high - low)])

        real, knots = np.sort(crops.watts[members]).astype(float), np.linspace(low, high, KNOTS)
        shares = made.searchsorted(knots) / len(made)
        watts = np.interp(shares * len(real) - 0.5, np.arange(len(real)), real)
        scalers.append(_with_mean(watts, np.interp(made[::7], knots, watts).mean(), real))
        liveliness.append(made.std() / max(crops.values[members].std(), 1e-9))
    return scalers, np.array(liveliness)


def _with_mean(watts: Floats, mean: float, real: Floats) -> Floats:
    """Stretch the map about its lowest value, to mend what the coarse knots do to the mean."""
    stretch = np.clip((real.mean() - real[0]) / max(mean - real[0], 1e-12), 0.8, 1.25)
    digits = max(3 - int(np.log10(max(real[-1] - real[0], 1e-6))), 1)
    stretched: Floats = (real[0] + (watts - real[0]) * stretch).round(digits).clip(0)
    return stretched
