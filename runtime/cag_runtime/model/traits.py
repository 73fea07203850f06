"""The manifest's entry on traits: the numbers in which the homes of a population differ."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.errors import require
from cag_runtime.model.schema import SignedMatrix, Vector


@dataclass(frozen=True, eq=False)
class Component:
    """One Gaussian of a mixture: a kind of home."""

    weight: float
    # (1 + traits, traits): the mean scores, and then what each of as many standard normals adds to them.
    terms: SignedMatrix


@dataclass(frozen=True, eq=False)
class Traits:
    """Correlated numbers: a mixture of Gaussians draws scores, and knots turn them into values."""

    names: tuple[str, ...]
    scores: SignedMatrix  # (traits, knots), rising.
    values: SignedMatrix  # (traits, knots): joined by straight lines, and level beyond the ends.
    components: tuple[Component, ...]

    def __post_init__(self) -> None:
        count = len(self.names)
        require(count == len(set(self.names)) == len(self.scores), "each trait needs a name and scores")
        require(self.scores.shape == self.values.shape and self.scores.size, "each score needs a value")
        require((np.diff([self.scores, self.values]) >= 0).all(), "scores and values must rise")
        require(all(x.terms.shape == (1 + count, count) for x in self.components), "terms has a wrong shape")
        require(self.components and self.weights.min() > 0, "it needs components, each with a weight")

    @property
    def weights(self) -> Vector:
        return np.array([component.weight for component in self.components])
