"""The generator of long segments, with its weights set by hand so that the right answer is known."""

import numpy as np
import pytest
import torch

from cag_training.generators.networks import flow

# Among the network's outputs. The scales of uniform noise follow the drift.
TREND, DECAY, TONE, DRIFT = range(3), range(3, 8), 8, 11


def generated(outputs, length, segments=1):
    """(segments, steps), with these outputs of the network and no others."""
    network, count = flow.Flow(1), -(-length // flow.WIDTH)
    network.exit.data[:], network.bias.data[:] = 0, 0
    for number, value in outputs.items():
        network.bias.data[0, number] = value
    network.kernels.data[:] = 1
    network.tones[:] = 0.3
    blocks = torch.arange(float(count)).repeat(segments, 1)
    noise, rows = network.noise(blocks, np.random.default_rng(0)), torch.ones(blocks.numel())
    values = network.shape(noise, rows.long() * 0, rows * length, blocks.ravel())
    return values.detach().numpy().reshape(segments, -1)[:, :length]


@pytest.mark.parametrize("length", [1, 9, 33, 5000])
def test_the_trend_and_the_decays_run_on_through_the_blocks(length):
    steps = np.arange(length)
    x = 2 * steps / length - 1
    wanted = 0.1 + 0.2 * x - 0.3 * x**2 + 0.8 * np.exp(-steps / flow.DECAYS[-1])
    outputs = dict(zip(TREND, [0.1, 0.2, -0.3], strict=True)) | {DECAY[-1]: 0.4}
    assert generated(outputs, length)[0] == pytest.approx(wanted, abs=1e-4)


def test_a_tone_keeps_its_phase():
    (wave,) = generated({TONE: 1}, 200)
    assert wave[2:] + wave[:-2] == pytest.approx(2 * np.cos(0.3) * wave[1:-1], abs=1e-3)
    assert wave.max() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("output", range(DRIFT, DRIFT + 1 + len(flow.SCALES)))
def test_no_scale_of_noise_has_a_seam_between_blocks(output):
    changes = np.abs(np.diff(generated({output: 1}, 10 * flow.WIDTH, 2000))).mean(axis=0)
    assert changes[flow.WIDTH - 1 :: flow.WIDTH] == pytest.approx(changes.max(), rel=0.12)
