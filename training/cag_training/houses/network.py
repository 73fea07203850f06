"""The generator of a house's day: the continuous branch, conditioned on the house and the day."""

import numpy as np
import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_runtime.model.house import COVARIATES, TRAITS, day_width
from cag_runtime.rendering.houses import DATE_INPUTS, DAY_COLUMNS, DAY_INPUTS
from cag_training.generators.networks.generator import GeneratorNetwork
from cag_training.generators.networks.shaped import UNIT
from cag_training.houses.days import fade

HIDDEN = 64
DAY_WORDS = 3  # Of noise that decides a day's course.
# Three layers of load lie on the base. At first, each is briefer, rarer and higher than the one before.
FIRST_TAPS = ((0.1, 0.3, 0.5, 0.6, 0.5, 0.3, 0.1), (0, 0, 0.4, 0.8, 0.4, 0, 0), (0, 0, 0, 1, 0.3, 0, 0))
LAYERS, TAPS = np.shape(FIRST_TAPS)
# What the network decides for a day as a whole.
SETTINGS = (
    *(f"{name} {layer}" for name in ("chance", "height") for layer in range(LAYERS)),
    *("base", "squareness", "duty", "jitter", "depth", "headroom", "lateness", "strictness"),
)
STANDARD_TIME = TRAITS.index("standard_time")
PAST_KNEE = 0.25  # The slope of the watts above the knee.


class HouseDay(GeneratorNetwork):
    """Maps `noise`, `traits` and `day` to each step's share of the day's energy, faded at both ends.

    A small dense network plans the day. Each layer of load then switches on where that plan and the
    steps' own noise pass a threshold, over a base that cycles as a fridge does. Neighbouring days share
    the noise and the cycle's phase where they overlap. Inside, arrays are (features, rows), which
    onnxruntime runs several times faster than the reverse.
    """

    inputs = ("noise", "traits", "day")
    fade: Tensor
    shifts: Tensor
    knee: Tensor

    def __init__(self, steps: int, traits: int) -> None:
        super().__init__(steps=steps, traits=traits)
        self.steps, self.width = steps, day_width(steps)
        self.step_bytes = 8 * -(-(self.width + TAPS - 1) // 8)
        of_steps = NoiseSlice(self.step_bytes // 8, stride=steps // 8)
        of_day, of_phases = NoiseSlice(DAY_WORDS, stride=DAY_WORDS), NoiseSlice(2, stride=1)
        self.slices = (*[of_steps] * LAYERS, of_day, of_phases)

        self.of_traits, self.of_day = Dense(traits, HIDDEN), Dense(DAY_INPUTS, HIDDEN)
        self.of_noise, self.inner = Dense(8 * DAY_WORDS, HIDDEN), Dense(HIDDEN, HIDDEN)
        self.plans = nn.ModuleList(Dense(HIDDEN, self.width, first_bias=-2.0 * x) for x in range(LAYERS))
        self.routine, self.clock = Dense(traits, self.width, 0.1), Dense(DATE_INPUTS, self.width, 0.1)
        self.delayed = Dense(traits, self.width, 0.0)
        self.settings = Dense(HIDDEN, len(SETTINGS), 0.3)
        self.taps = nn.Parameter(torch.tensor(FIRST_TAPS))
        shifts = torch.stack([torch.eye(self.step_bytes)[tap : tap + self.width] for tap in range(TAPS)])
        self.register_buffer("shifts", shifts.flatten(1) * UNIT, persistent=False)
        self.register_buffer("fade", torch.from_numpy(fade(steps))[None] / steps, persistent=False)
        self.register_buffer("knee", torch.tensor(100.0))  # Over the house's peak. `calibration` sets it.

    def example(self, rows: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng(rows)
        traits = rng.normal(size=(rows, self.arguments["traits"]))
        day = rng.uniform(0.1, 1, (rows, DAY_INPUTS))
        day[:, DAY_COLUMNS.index("peak")] *= 20
        return self.noise(torch.zeros(rows, 1), rng), torch.tensor(traits).float(), torch.tensor(day).float()

    def forward(self, noise: Tensor, traits: Tensor, day: Tensor) -> Tensor:
        levels = self.levels(noise, traits, day)
        knee = self.knee * day[:, DAY_COLUMNS.index("peak")][None]
        below = torch.minimum(levels, knee.clamp(min=1.5))
        return ((levels * PAST_KNEE + below * (1 - PAST_KNEE)) * self.fade.T).T

    def levels(self, noise: Tensor, traits: Tensor, day: Tensor) -> Tensor:
        """(steps, rows): watts over the day's mean, before the knee and the fade."""
        sizes = [self.step_bytes] * LAYERS + [8 * DAY_WORDS, 16]
        *step_noise, day_noise, phases = torch.split(noise.T.float(), sizes)
        level, away, base, peak, depth, cycles, date = torch.split(
            day.T, [1] * len(DAY_COLUMNS) + [DATE_INPUTS]
        )
        traits, base_logit, peak = traits.T, _logit(base.clamp(0.01, 0.95)), peak.clamp(1.5, 150)

        # Each input is brought to a spread of about 1.
        told = [2.5 * level.clamp(0.05, 20).log(), 2 * away, 0.7 * base_logit, peak.log() - 2]
        told += [depth.clamp(max=2), cycles, date]
        hidden = (
            self.of_traits(traits) + self.of_day(torch.cat(told)) + self.of_noise(day_noise * UNIT)
        ).relu()
        hidden = hidden + self.inner(hidden).relu()
        setting = dict(zip(SETTINGS, self.settings(hidden).clamp(-8, 4).split(1), strict=True))

        idle_share = (base_logit + setting["base"]).sigmoid()
        idle = self._idle(self._triangle(phases, cycles), step_noise[0], depth, setting)
        activity = self._activity(hidden, self._routine(traits, date, setting), step_noise, setting)
        ceiling = peak * (1 + 2 * (setting["headroom"] - 1).sigmoid())
        activity = self._scaled(activity, (1 - idle_share) / ceiling).tanh()
        return self._scaled(idle, idle_share) + self._scaled(activity, 1 - idle_share)

    def _routine(self, traits: Tensor, date: Tensor, setting: dict[str, Tensor]) -> Tensor:
        """What the house's habits and the date add to the plan of every layer."""
        # Habits that stay on standard time come later on the summer's clocks, and earlier on the winter's.
        staying = (setting["lateness"] + traits[STANDARD_TIME : STANDARD_TIME + 1] / 2).sigmoid()
        delay = staying * date[COVARIATES : COVARIATES + 1]
        own = self.routine(traits) * setting["strictness"].exp() + self.delayed(traits) * delay
        routine: Tensor = own + self.clock(date)
        return routine

    def _activity(
        self, hidden: Tensor, routine: Tensor, noise: list[Tensor], setting: dict[str, Tensor]
    ) -> Tensor:
        activity = torch.full_like(hidden[:1], 1e-6)
        for layer, plan in enumerate(self.plans):
            smoothed = (self.taps[layer] @ self.shifts).view(self.width, -1) @ noise[layer]
            chance = smoothed * (setting[f"chance {layer}"] + 0.3 * layer).exp()
            on = (plan(hidden) + routine + chance).sigmoid()
            activity = activity + on * (setting[f"height {layer}"] + float(layer)).exp()
        return activity

    def _idle(self, triangle: Tensor, noise: Tensor, depth: Tensor, setting: dict[str, Tensor]) -> Tensor:
        """Around 1: the base, with its cycle."""
        squareness = setting["squareness"].exp()
        wave = triangle * (4 * squareness) + (setting["duty"] - squareness)
        wave = (wave + noise[: self.width] * (setting["jitter"] * UNIT)).tanh()
        return 1 + wave * (setting["depth"] + _logit((1.5 * depth).clamp(0.02, 0.9))).sigmoid()

    def _scaled(self, values: Tensor, mean: Tensor) -> Tensor:
        return values * (mean / (self.fade @ values))

    def _triangle(self, phases: Tensor, cycles: Tensor) -> Tensor:
        """A wave from 0 to 1/2, which runs from today's random phase into tomorrow's."""
        today, tomorrow = phases[:1] / 256, phases[8:9] / 256
        slip = tomorrow - today - cycles * self.steps
        speed = cycles + (slip - slip.round()) / self.steps
        phase = today + torch.arange(self.width, device=phases.device).float()[:, None] * speed
        return (phase - phase.floor() - 0.5).abs()


class Dense(nn.Linear):
    """A linear layer on (features, rows)."""

    def __init__(self, inputs: int, outputs: int, scale: float = 0.6, first_bias: float = 0.0) -> None:
        super().__init__(inputs, outputs)
        self.weight.data *= scale
        self.bias.data.fill_(first_bias)

    def forward(self, values: Tensor) -> Tensor:
        return torch.addmm(self.bias[:, None], self.weight, values)


def _logit(share: Tensor) -> Tensor:
    return (share / (1 - share)).log()
