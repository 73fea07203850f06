"""Believing a pattern as far as the counts behind it support."""

import numpy as np
from scipy.special import gammaln

from cag_runtime.arrays import Floats


def shrunk_ratio(observed: Floats, expected: Floats) -> Floats:
    """Observed over expected counts, drawn towards 1.

    The ratios get a gamma prior of mean 1, whose strength is the one under which the counts are most
    likely. A table that shows only chance comes out flat, and a strict rule comes out nearly strict.
    """
    strengths = np.geomspace(0.002, 200, 21)
    a, seen, mean = strengths[:, None], observed.ravel(), expected.ravel()
    evidence = gammaln(seen + a) - gammaln(a) + a * np.log(a) - (seen + a) * np.log(mean + a)
    strength = strengths[evidence.sum(axis=1).argmax()]
    ratio: Floats = (observed + strength) / (expected + strength)
    return ratio
