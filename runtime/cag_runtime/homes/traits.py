"""Drawing the traits of new homes."""

import numpy as np

from cag_runtime.arrays import Floats, Keys
from cag_runtime.draws import Choices, derive, normal, uniform
from cag_runtime.model.traits import Traits


def draw_traits(law: Traits, keys: Keys) -> Floats:
    """(keys, traits), in the order of `law.names`. A row depends on its own key alone."""
    kinds = Choices(law.weights).draw(np.zeros(len(keys), np.int64), uniform(keys))
    normals = normal(derive(keys[:, None], np.arange(len(law.names))))
    terms = np.array([component.terms for component in law.components])
    scores = terms[kinds, 0]
    for number, column in enumerate(normals.T, start=1):  # A matrix product would round by the batch's size.
        scores += column[:, None] * terms[kinds, number]
    return _through_knots(scores, law.scores, law.values)


def trait_scores(law: Traits, traits: Floats) -> Floats:
    """(homes, traits) on a scale that suits a network: about standard normal."""
    return _through_knots(traits, law.values, law.scores)


def _through_knots(table: Floats, given: Floats, wanted: Floats) -> Floats:
    return np.column_stack([np.interp(*knots) for knots in zip(table.T, given, wanted, strict=True)])
