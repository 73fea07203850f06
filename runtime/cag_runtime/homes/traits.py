"""Drawing the traits of new homes."""

import numpy as np

from cag_runtime.arrays import Floats, Keys
from cag_runtime.draws import Choices, derive, normal, uniform
from cag_runtime.model.traits import Traits


def draw_traits(traits: Traits, keys: Keys) -> Floats:
    """(keys, traits), in the order of `traits.names`. A row depends on its own key alone."""
    kinds = Choices(traits.weights).draw(np.zeros(len(keys), np.int64), uniform(keys))
    normals = normal(derive(keys[:, None], np.arange(len(traits.names))))
    terms = np.array([component.terms for component in traits.components])
    scores = terms[kinds, 0]
    for number, column in enumerate(normals.T, start=1):  # A matrix product would round by the batch's size.
        scores += column[:, None] * terms[kinds, number]
    return np.column_stack(list(map(np.interp, scores.T, traits.scores, traits.values)))
