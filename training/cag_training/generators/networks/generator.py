"""What every generator offers to training, to a run's files and to export."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cag_runtime.model.generators import NoiseSlice
from cag_runtime.rendering.generators import Noise


class GeneratorNetwork(nn.Module):
    """Maps its `inputs`, as the manifest's `Generator` describes them, to (rows, width) in [-1, 1].

    A subclass passes on the plain keyword arguments that rebuild it, among them `clusters`, and is
    listed in `run.NETWORKS`.
    """

    inputs: tuple[str, ...] = ("noise", "cluster", "length", "block")
    width: int
    slices: tuple[NoiseSlice, ...]
    downsample: int = 1

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments

    def example(self, rows: int) -> tuple[Tensor, ...]:
        """Inputs for export to trace the network with, and to check its graph on."""
        rng = np.random.default_rng(rows)
        length = rng.integers(1, 20 * self.width, rows)
        block = torch.tensor(rng.integers(-(-length // self.width)), dtype=torch.float32)
        cluster = torch.from_numpy(rng.integers(self.arguments["clusters"], size=rows))
        return self.noise(block[:, None], rng), cluster, torch.tensor(length, dtype=torch.float32), block

    def noise(self, blocks: Tensor, rng: np.random.Generator) -> Tensor:
        """The runtime's noise for `blocks`, (segments, blocks of each), with a new key per segment."""
        keys = rng.integers(2**64, size=(2, len(blocks)), dtype=np.uint64).repeat(blocks.shape[1], axis=1)
        drawn = Noise(self.slices).draw(keys[0], keys[1], blocks.cpu().numpy().astype(np.int64).ravel())
        return torch.from_numpy(drawn).to(blocks.device)
