"""The description of a segment by which generated ones are compared with real ones."""

import torch
from torch import Tensor, nn

LAGS = (1, 2, 3, 4, 6, 9, 16, 32)
PARTS = 8  # The outline has so many parts, and so many of the first steps are features of their own.


def describe(values: Tensor, counts: Tensor) -> Tensor:
    """(..., rows, features) from (..., rows, steps), of which each row's first `counts` are real."""
    steps = torch.arange(values.shape[-1], device=values.device)
    counts = counts[:, None]
    inside = (steps < counts).float()
    mean = (values * inside).sum(-1, keepdim=True) / counts
    centred = (values - mean) * inside
    totals = nn.functional.pad(centred.cumsum(-1), (1, 0))
    borders = (torch.arange(PARTS + 1, device=values.device) * counts) // PARTS
    parts = totals.gather(-1, borders.expand(*values.shape[:-1], -1)).diff() / borders.diff().clamp(min=1)

    def average(x: Tensor, lag: int = 0) -> Tensor:
        return x.sum(-1, keepdim=True) / (counts - lag).clamp(min=1)

    def size(x: Tensor) -> Tensor:
        return (x + 0.03).log()

    jumps = [(values[..., lag:] - values[..., :-lag]) * inside[:, lag:] for lag in LAGS]  # Some are empty.
    rough = [size(average(jump.abs(), lag)) for lag, jump in zip(LAGS, jumps, strict=True)]
    squares = centred * centred
    sd = (average(squares) + 1e-4).sqrt()
    rises = jumps[0].relu()
    return torch.cat(
        [
            mean * 2,
            parts * 0.5,
            centred[..., :PARTS] * 0.5,
            *rough,
            2 * (rough[0] - rough[1]),
            2 * (rough[1] - rough[3]),
            size(sd),
            size(average(centred.abs())),
            size((average(jumps[0] * jumps[0], 1) + 1e-4).sqrt()),
            size((average(rises * rises, 1) + 1e-4).sqrt()),
            (average(squares * centred) / (sd + 0.05) ** 3).asinh() * 0.5,
            size(centred.amax(-1, keepdim=True).relu()),
            size(centred.amin(-1, keepdim=True).neg().relu()),
        ],
        -1,
    )
