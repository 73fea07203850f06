"""What every generator offers to training, to a run's files and to export."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cag_runtime.model.generators import Band
from cag_runtime.rendering.generators import Noise

INPUTS = ("noise", "cluster", "length", "block")


class GeneratorNetwork(nn.Module):
    """Maps INPUTS, as `cag_runtime.model.manifest.Generator` describes them, to (rows, width) in [-1, 1].

    A subclass passes on the plain keyword arguments that rebuild it, among them `clusters`, and is
    listed in `run.NETWORKS`.
    """

    width: int
    bands: tuple[Band, ...]
    downsample: int = 1

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.arguments = arguments

    def noise(self, blocks: Tensor, rng: np.random.Generator) -> Tensor:
        """The runtime's noise for `blocks`, (segments, blocks of each), with a new key per segment."""
        keys = rng.integers(2**64, size=(2, len(blocks)), dtype=np.uint64).repeat(blocks.shape[1], axis=1)
        drawn = Noise(self.bands).draw(keys[0], keys[1], blocks.cpu().numpy().astype(np.int64).ravel())
        return torch.from_numpy(drawn).to(blocks.device)
