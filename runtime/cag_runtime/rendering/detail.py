"""From a house's coarse steps to fine ones, with the levels, edges and pulses of a real mains."""

import numpy as np

from cag_runtime.arrays import Floats, Ints, Keys
from cag_runtime.draws import Distributions, derive, normal, root, uniforms
from cag_runtime.model.detail import MOST_PULSES, Detail

PATTERNS = 512  # Drawn once for each level. A step takes one, and scales it to its own watts.


class Detailer:
    """For coarse steps of `width` fine ones."""

    def __init__(self, detail: Detail, width: int) -> None:
        self.width, self._pulsed = width, Distributions(list(detail.pulsed))
        self._borders_w = np.sqrt(detail.levels_w[:-1] * detail.levels_w[1:])  # Between its levels.
        level = np.arange(len(detail.levels_w)).repeat(PATTERNS)
        keys = derive(root("patterns"), np.arange(len(level)))
        noise = normal(derive(derive(keys, 0)[:, None], np.arange(width))).clip(-3, 3)
        flicker = Distributions([detail.flicker]).draw(level * 0, uniforms(keys)[2])
        self._flickers = (1 + flicker[:, None] * noise).astype(np.float32)
        pulses = _pulses(detail, self._borders_w, level, keys, width) * self._flickers
        self._pulses = (pulses / pulses.mean(axis=1, keepdims=True)).astype(np.float32)

    def refine(self, base_w: Floats, above_w: Floats, keys: Keys) -> Floats:
        """Each is (profiles, coarse steps). The first and the last of those only border the result.

        Pulses keep their step's energy. A level gives way to the next at any time between the middles of
        their steps, so the borders of the steps do not show.
        """
        width, half = self.width, self.width // 2
        for_share, for_pulses, for_change, for_flicker = uniforms(keys)
        pulsed_w = above_w * self._pulsed.draw(self._borders_w.searchsorted(above_w), for_share)
        level_w = (base_w + above_w - pulsed_w).astype(np.float32)

        before = (for_change[:, 1:] * (width + 1)).astype(np.int64)  # Fine steps, from middle to middle.
        held = np.pad(before, ((0, 0), (0, 1))) + np.pad(width - before, ((0, 0), (1, 0)))
        levels = level_w.ravel().repeat(held.ravel()).reshape(len(keys), -1)
        inner = (keys.shape[1] - 2) * width
        watts = self._flickers.take((for_flicker[:, 1:-1] * len(self._flickers)).astype(np.int64), axis=0)
        watts = watts.reshape(len(keys), inner)
        watts *= levels[:, width - half : width - half + inner]

        pattern = self._borders_w.searchsorted(pulsed_w) * PATTERNS + (for_pulses * PATTERNS).astype(np.int64)
        pulses = self._pulses.take(pattern[:, 1:-1], axis=0)
        pulses *= pulsed_w[:, 1:-1, None].astype(np.float32)
        watts += pulses.reshape(len(keys), inner)
        return np.asarray(watts)


def _pulses(detail: Detail, borders_w: Floats, level: Ints, keys: Keys, width: int) -> Floats:
    """(keys, width): the share of each fine step for which a pulse is on."""
    for_duty, for_count, *_ = uniforms(keys)
    least = np.maximum(detail.levels_w[level] / detail.peak_w, 0.5 / width).clip(max=1)
    duty = Distributions(list(detail.duty)).draw(level, for_duty).clip(least)[:, None]
    count = Distributions(list(detail.pulses)).steps(level, for_count).clip(1)[:, None]

    # Tall pulses are joined until each is long enough. One that is still too short is spread out.
    most_w = np.append(borders_w, np.inf)[level, None]  # Of the steps that take this pattern.
    low_enough, long_enough = most_w / detail.tall_w, min(detail.tall_steps / width, 1)
    tall = duty < low_enough
    count = np.where(tall, (duty // long_enough).clip(1, count), count)
    duty = np.maximum(duty, np.minimum(low_enough, long_enough))

    # The time on is shared out at random among low pulses, and the time off among the gaps around them.
    places = np.arange(MOST_PULSES + 1)
    on, off, *_ = -np.log(uniforms(derive(derive(keys, 1)[:, None], places)))
    on, off = (on * ~tall + 1) * (places < count), off * (places <= count)
    on, off = on / on.sum(axis=1, keepdims=True) * duty, off / off.sum(axis=1, keepdims=True) * (1 - duty)
    starts = (on + off).cumsum(axis=1) - on
    elapsed = (np.arange(width + 1) / width - starts[..., None]).clip(0, on[..., None]).sum(axis=1)
    return np.asarray(np.diff(elapsed) * width).clip(0)
