"""A small sequence-to-point network, and the one way in which it is trained."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cag_runtime.arrays import Floats
from nilm_parts.days import APPLIANCES, ON_ABOVE_W, STEPS, Days

# All but UPDATES were chosen for training on real days, by the error on held-out days of the same home.
CHANNELS, DILATIONS = 32, (1, 2, 4, 8, 16, 32)
UPDATES, CROPS, CROP_STEPS = 4000, 12, 256
LEARNING_RATE, WEIGHT_DECAY, LARGEST_GRADIENT = 0.01, 0.2, 0.2
POWER_WEIGHT = 2  # Of the error in kW, against the cross-entropy of being on.

HIGHEST_W = 6000  # The real meter reads no higher, so neither does the network.


class Seq2Point(nn.Module):
    """From a window of the mains: whether each appliance is on at its middle, and its power if so.

    It is all convolutions, so one pass gives the answer for every window of a day.
    """

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv1d(3, CHANNELS, 5, padding=2)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv1d(CHANNELS, CHANNELS, 3, padding=d, dilation=d), nn.BatchNorm1d(CHANNELS))
            for d in DILATIONS
        )
        self.last = nn.Conv1d(CHANNELS, 2 * len(APPLIANCES), 1)

    def forward(self, mains_w: Tensor) -> tuple[Tensor, ...]:
        """(rows, steps) watts to the logit of being on and the kW, each (rows, APPLIANCES, steps)."""
        kw = mains_w.clamp(0, HIGHEST_W) / 1000
        change = kw.diff(prepend=kw[:, :1])
        # The two compressed views let it see a pump as well as a heater.
        views = torch.stack([kw, (5 * kw + 0.1).log(), (20 * change).asinh() / 2], dim=1)
        hidden = self.first(views).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        return self.last(hidden).chunk(2, dim=1)

    @torch.no_grad()
    def predict(self, mains_w: Floats) -> Floats:
        parts = map(self.eval(), torch.tensor(mains_w).split(8))
        return torch.cat([1000 * kw.clamp(min=0) * (on > 0) for on, kw in parts]).numpy()


def _crops(days: Days, rng: np.random.Generator) -> Iterator[Floats]:
    """Endless (1 + APPLIANCES, CROP_STEPS) watts. Every other crop holds a use, as uses are rare."""
    watts = np.concatenate([days.mains[:, None], days.plugs], axis=1)
    moments = [np.argwhere(plug > ON_ABOVE_W) for plug in days.plugs.swapaxes(0, 1)]
    moments = [each for each in moments if len(each)]
    while True:
        day, step = rng.choice(moments[rng.integers(len(moments))])
        start = np.clip(step - rng.integers(CROP_STEPS), 0, STEPS - CROP_STEPS)
        yield watts[day, :, start : start + CROP_STEPS]
        day, start = rng.integers(len(watts)), rng.integers(STEPS - CROP_STEPS + 1)
        yield watts[day, :, start : start + CROP_STEPS]


def train(sources: Sequence[Days], seed: int) -> Seq2Point:
    """The sources have equal shares of every batch."""
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), Seq2Point()
    feeds = [_crops(days, rng) for days in sources]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=UPDATES)
    for _ in range(UPDATES):
        batch = torch.tensor(np.array([crop for feed in feeds for crop in islice(feed, CROPS // len(feeds))]))
        mains_w, plugs_w = batch[:, 0], batch[:, 1:]
        on, kw = network(mains_w)
        really_on = (plugs_w > ON_ABOVE_W).float()
        power_error = (really_on * (kw - plugs_w / 1000).abs()).mean()
        optimiser.zero_grad()
        (functional.binary_cross_entropy_with_logits(on, really_on) + POWER_WEIGHT * power_error).backward()
        nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT)
        optimiser.step()
        schedule.step()
    return network
