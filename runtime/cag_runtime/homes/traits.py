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
    return _through_knots(scores, traits.scores, traits.values)


def trait_scores(traits: Traits, values: Floats) -> Floats:
    """(homes, traits) on a scale that suits a network: about standard normal."""
    return _through_knots(values, traits.values, traits.scores)


def _through_knots(table: Floats, given: Floats, wanted: Floats) -> Floats:
    return np.column_stack([np.interp(*knots) for knots in zip(table.T, given, wanted, strict=True)])
