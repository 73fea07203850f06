"""Training the generator of days against a discriminator."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, softplus
from torch.optim.swa_utils import AveragedModel

from cag_runtime.arrays import Floats, Ints
from cag_runtime.rendering.houses import DAY_COLUMNS, describe_dates, describe_days, describe_houses
from cag_training.houses.days import Dates, HomeDays
from cag_training.houses.network import HIDDEN, HouseDay
from cag_training.houses.population import MeasuredHomes

BATCH = 128  # Recorded days. Each gets two generated twins.
LEARNING_RATE = 3e-3  # The generator's. The discriminator learns half as fast.
ADVERSARIAL_WEIGHT = 0.3
AVERAGE_EVERY, AVERAGE_DECAY = 8, 0.97  # The generator that is kept is a running average of the trained one.
FLOOR_W = 15.0  # Added before the logarithm, so that a few watts do not count as a large change.
DITHER_W = 2.0  # Hides a meter's rounding from the discriminator.
RANKS = 18  # Kept of each sorted list.
LAGS = (1, 2, 3, 4, 6, 8)  # In steps: those at which a day's autocorrelation is scored.
# Over the root of the number of homes: the noise on their traits. The fewer they are, the more easily the
# generator would tell which one it is shown, and learn that home by heart.
BLUR = 3.0
MOST_OFTEN = 8  # No day is shown more than so many times as often as the median one.


@dataclass(frozen=True, eq=False)
class Examples:
    """A row per day, home after home."""

    watts: Floats  # (rows, width)
    daily_w: Floats
    day: Floats  # (rows, DAY_INPUTS)
    home: Ints
    date: Ints  # The place among the dates.
    traits: Floats  # (homes, traits), as scores.
    chances: Floats  # Cumulated: how often each row is trained on.

    @classmethod
    def gather(cls, homes: list[HomeDays], dates: Dates, measured: MeasuredHomes) -> "Examples":
        house, scores = measured.house, describe_houses(measured.house, measured.traits)
        shared = describe_dates(house, dates.days, dates.temperature_c, dates.zone)
        inputs = [
            np.hstack([describe_days(house, traits, home.daily_w, away), shared[dates.places(home.days)]])
            for home, traits, away in zip(homes, measured.traits, measured.away, strict=True)
        ]
        daily_w = np.concatenate([home.daily_w for home in homes])
        owner = np.arange(len(homes)).repeat([len(home.days) for home in homes])
        # Heavy days and unusual homes come more often, as they shape a feeder's load. The generator is told
        # both, so this biases nothing that it learns.
        interest = np.sqrt(daily_w) * (np.square(scores).mean(axis=1) + 0.1)[owner]
        return cls(
            watts=np.concatenate([home.watts for home in homes]),
            daily_w=daily_w,
            day=np.concatenate(inputs),
            home=owner,
            date=dates.places(np.concatenate([home.days for home in homes])),
            traits=scores,
            chances=(interest.clip(max=MOST_OFTEN * np.median(interest)) * measured.weights[owner]).cumsum(),
        )

    def rows_by_home(self) -> list[Ints]:
        return np.split(np.arange(len(self.home)), np.flatnonzero(np.diff(self.home)) + 1)

    def draw(self, size: int, rng: np.random.Generator) -> Ints:
        """Rows to train on."""
        rows: Ints = self.chances.searchsorted(rng.random(size) * self.chances[-1])
        return rows

    def inputs(self, rows: Ints, rng: np.random.Generator, device: str) -> tuple[Tensor, Tensor]:
        """The generator's `traits` and `day`."""
        traits = self.traits[self.home[rows]]
        traits = traits + rng.standard_normal(traits.shape) * BLUR / len(self.traits) ** 0.5
        return torch.tensor(traits, dtype=torch.float32, device=device), torch.tensor(
            self.day[rows], device=device
        )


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


class Critic(nn.Module):
    """Judges a day's description, given the house and the day."""

    centre: Tensor
    spread: Tensor

    def __init__(self, real: Tensor, conditions: int) -> None:
        super().__init__()
        self.register_buffer("centre", real.mean(0))
        self.register_buffer("spread", real.std(0) + 0.02)
        width = 2 * HIDDEN
        self.layers = nn.Sequential(
            nn.Linear(real.shape[1] + conditions, width),
            nn.LeakyReLU(0.2),
            nn.Linear(width, width),
            nn.LeakyReLU(0.2),
            nn.Linear(width, 1),
        )

    def forward(self, features: Tensor, conditions: Tensor) -> Tensor:
        logits: Tensor = self.layers(torch.cat([(features - self.centre) / self.spread, conditions], 1))
        return logits


def train(
    network: HouseDay, examples: Examples, epochs: int, rng: np.random.Generator, device: str
) -> dict[str, list[float]]:
    """Train in place, one batch an epoch, and return the loss curves.

    The logistic losses of Eq. 6-7 are steadied by a proper score (CRPS) on each feature, as for appliances.
    """
    weights = list(network.to(device).parameters())
    decay = min(AVERAGE_DECAY, epochs / 1000)  # A short training must forget its start sooner.
    average = AveragedModel(network, avg_fn=lambda kept, trained, _: torch.lerp(trained, kept, decay))
    with torch.no_grad():
        real, _, conditions, shares = _batch(network, examples, 16 * BATCH, rng, device)
    judged = real.shape[1] - network.width  # The discriminator sees each step once, as a logarithm.
    critic = Critic(real[:, :judged], conditions.shape[1]).to(device)
    generator_optimiser = torch.optim.Adam(weights, betas=(0.5, 0.99), fused=True)
    critic_optimiser = torch.optim.AdamW(
        critic.parameters(), betas=(0.5, 0.99), weight_decay=0.05, fused=True
    )
    losses: dict[str, list[float]] = {"generator": [], "discriminator": [], "score": []}
    for epoch in range(epochs):
        pace = min(1, (epoch + 1) / min(100, epochs / 10), 2 * (1 - epoch / epochs) + 0.02)
        generator_optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace
        critic_optimiser.param_groups[0]["lr"] = LEARNING_RATE * pace / 2
        real, made, conditions, _ = _batch(network, examples, BATCH, rng, device)

        one, other = made.chunk(2)
        score = (((one - real).abs() + (other - real).abs() - (one - other).abs()) @ shares).mean() / 2
        fooling = softplus(-critic(made[:, :judged], conditions)).mean()
        generator_optimiser.zero_grad()
        torch.autograd.backward(score + ADVERSARIAL_WEIGHT * fooling, inputs=weights)
        nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        generator_optimiser.step()

        on_real, on_made = critic(torch.cat([real, one.detach()])[:, :judged], conditions).chunk(2)
        telling = (softplus(-on_real).mean() + softplus(on_made).mean()) / 2
        critic_optimiser.zero_grad()
        torch.autograd.backward(telling)
        critic_optimiser.step()

        if epoch % AVERAGE_EVERY == 0:
            average.update_parameters(network)
        for curve, loss in zip(losses.values(), (fooling, telling, score), strict=True):
            curve.append(loss.item())
    network.load_state_dict(average.module.state_dict())
    network.cpu().eval()
    return losses


def _batch(
    network: HouseDay, examples: Examples, size: int, rng: np.random.Generator, device: str
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The features of real days and of two twins for each, the twins' conditions, and feature weights."""
    rows = examples.draw(size, rng)
    traits, day = (x.repeat(2, 1) for x in examples.inputs(rows, rng, device))
    daily_w = torch.tensor(examples.daily_w[rows, None], dtype=torch.float32, device=device)
    peak_w = day[:size, DAY_COLUMNS.index("peak"), None] * daily_w
    levels = network.levels(network.noise(torch.zeros(2 * size, 1, device=device), rng), traits, day).T
    with torch.no_grad():
        real = describe(torch.tensor(examples.watts[rows], device=device), daily_w, peak_w)
    daily_w, peak_w = daily_w.repeat(2, 1), peak_w.repeat(2, 1)
    made = describe(levels.contiguous() * daily_w, daily_w, peak_w)
    shares = torch.cat([torch.full(x.shape[1:], weight / x.shape[1], device=device) for x, weight in real])
    own, date = day.tensor_split([len(DAY_COLUMNS)], dim=1)
    conditions = torch.cat([traits, (own + 0.1).log(), date], 1)
    return torch.cat([x for x, _ in real], 1), torch.cat([x for x, _ in made], 1), conditions, shares
