"""Training the generator of days against a discriminator."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, softplus

from cag_runtime.arrays import Floats, Ints
from cag_runtime.homes.home import Dates
from cag_runtime.model.house import HouseModel
from cag_runtime.rendering.houses import DAY_COLUMNS, describe_dates, describe_days, describe_houses
from cag_training.fitted import Losses
from cag_training.houses.days import HomeDays
from cag_training.houses.network import HIDDEN, HouseDay

BATCH = 128  # Recorded days. Each gets two generated twins.
LEARNING_RATE = 4e-3  # The generator's. The discriminator learns half as fast.
ADVERSARIAL_WEIGHT = 0.3
FLOOR_W = 15.0  # Added before the logarithm, so that a few watts do not count as a large change.
DITHER_W = 2.0  # Hides a meter's rounding from the discriminator.
RANKS = 18  # Kept of each sorted list.
LAGS = (1, 2, 3, 4, 6, 8)  # In steps: those at which a day's autocorrelation is scored.
# Over the root of the number of homes: the noise on their traits. The fewer they are, the more easily the
# generator would tell which one it is shown, and learn that home by heart.
BLUR = 1.5


@dataclass(frozen=True, eq=False)
class Examples:
    """A row per day, home after home."""

    watts: Floats  # (rows, width)
    daily_w: Floats
    day: Floats  # (rows, DAY_INPUTS)
    date: Ints  # The place among the dates.
    weight: Floats  # Of its home.
    home: Ints
    traits: Floats  # (homes, traits), as the generator takes them.

    @classmethod
    def gather(
        cls, homes: list[HomeDays], weights: Floats, traits: Floats, house: HouseModel, dates: Dates
    ) -> "Examples":
        owner = np.arange(len(homes)).repeat([len(home.days) for home in homes])
        columns = zip(*((x.watts, x.daily_w, x.away, x.days - dates.days[0]) for x in homes), strict=True)
        watts, daily_w, away, date = map(np.concatenate, columns)
        own = describe_days(house, traits[owner].T, daily_w, away)
        day = np.hstack([own, describe_dates(house, dates)[date]])
        return cls(watts, daily_w, day, date, weights[owner], owner, describe_houses(house, traits))


def describe(watts: Tensor, daily_w: Tensor, peak_w: Tensor) -> list[tuple[Tensor, float]]:
    """Views of days, each (rows, features), with their weights in the score. The last two are not logs."""
    watts = (watts + DITHER_W * torch.randn_like(watts)).clamp(min=0)
    logs = ((watts + FLOOR_W) / (daily_w + FLOOR_W)).log()
    changes, centred = logs.diff(dim=1), logs - logs.mean(1, keepdim=True)
    lagged = torch.stack([(centred[:, lag:] * centred[:, :-lag]).mean(1) for lag in LAGS], 1)
    return [
        (logs, 1.0),
        (avg_pool1d(logs[:, None], logs.shape[1] // 13)[:, 0], 0.5),  # By two hours.
        (_ranked(logs), 1.0),
        (_ranked(changes), 1.0),
        ((_ranked(changes.abs()) + 0.03).log(), 0.5),
        (lagged / (centred.square().mean(1, keepdim=True) + 1e-3), 1.0),
        ((watts / peak_w).amax(1, keepdim=True), 0.8),
        (watts / peak_w, 2.5),
    ]


def _ranked(values: Tensor) -> Tensor:
    """Some of each row's values in order, more of them near the ends."""
    ranks = np.rint((1 - np.cos(np.linspace(0, np.pi, RANKS))) / 2 * (values.shape[1] - 1)).astype(int)
    order = np.argsort(values.detach().cpu().numpy(), axis=1)  # Several times faster than torch's.
    return values.gather(1, torch.from_numpy(order[:, ranks]).to(values.device))


def train(
    network: HouseDay, examples: Examples, epochs: int, rng: np.random.Generator, device: str
) -> Losses:
    """Train in place, one batch an epoch, and return the loss curves.

    The logistic losses of Eq. 6-7 are steadied by a proper score (CRPS) on each feature, as for appliances.
    """
    batches = rng.choice(len(examples.weight), (epochs + 1, BATCH), p=examples.weight / examples.weight.sum())
    weights = list(network.to(device).parameters())
    critic = _discriminator(_batch(network, examples, batches[0], rng, device)[0].shape[1]).to(device)
    optimiser = torch.optim.Adam(weights, LEARNING_RATE, betas=(0.5, 0.99), fused=True)
    optimiser.add_param_group({"params": critic.parameters(), "lr": LEARNING_RATE / 2})
    fading = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, max(epochs, 1))
    losses: Losses = {"generator": [], "discriminator": [], "score": []}
    for rows in batches[1:]:
        days, score = _batch(network, examples, rows, rng, device)
        on_real, on_made = critic(days).tensor_split([BATCH])
        fooling = softplus(-on_made).mean()
        telling = (softplus(-on_real).mean() + softplus(on_made).mean()) / 2
        optimiser.zero_grad()
        torch.autograd.backward(score + ADVERSARIAL_WEIGHT * fooling, inputs=weights, retain_graph=True)
        torch.autograd.backward(telling, inputs=list(critic.parameters()))
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        optimiser.step()
        fading.step()
        for curve, loss in zip(losses.values(), (fooling, telling, score), strict=True):
            curve.append(loss.item())
    network.cpu().eval()
    return losses


def _discriminator(inputs: int) -> nn.Module:
    return nn.Sequential(
        nn.BatchNorm1d(inputs),
        nn.Linear(inputs, 2 * HIDDEN),
        nn.LeakyReLU(0.2),
        nn.Linear(2 * HIDDEN, 2 * HIDDEN),
        nn.LeakyReLU(0.2),
        nn.Linear(2 * HIDDEN, 1),
    )


def _batch(
    network: HouseDay, examples: Examples, rows: Ints, rng: np.random.Generator, device: str
) -> tuple[Tensor, Tensor]:
    """What the discriminator sees of some real days and then of two twins for each, and the twins' score."""
    noisy = rng.normal(examples.traits[examples.home[rows]], BLUR / len(examples.traits) ** 0.5)
    traits, day, daily_w, real_w = (
        torch.tensor(x, dtype=torch.float32, device=device)
        for x in (noisy, examples.day[rows], examples.daily_w[rows, None], examples.watts[rows])
    )
    noise = network.noise(torch.zeros(2 * BATCH, 1, device=device), rng)
    made_w = network.levels(noise, traits.repeat(2, 1), day.repeat(2, 1)).T * daily_w.repeat(2, 1)
    peak_w = day[:, DAY_COLUMNS.index("peak"), None] * daily_w
    views = describe(torch.cat([real_w, made_w]), daily_w.repeat(3, 1), peak_w.repeat(3, 1))

    real, one, other = torch.cat([x * weight / x.shape[1] for x, weight in views], 1).chunk(3)
    score = ((one - real).abs() + (other - real).abs() - (one - other).abs()).sum(1).mean() / 2
    own, date = day.tensor_split([len(DAY_COLUMNS)], dim=1)
    conditions = torch.cat([traits, (own + 0.1).log(), date], 1).repeat(3, 1)
    return torch.cat([*(x for x, _ in views[:-1]), conditions], 1), score
