"""Planning the spells of an appliance that rests at more than one level."""

import numpy as np

from cag_runtime.arrays import Keys
from cag_runtime.draws import Choices, derive, uniforms
from cag_runtime.homes.span import Span
from cag_runtime.model.generators import Standby
from cag_runtime.planning.plans import Segments


def standby_spells(standby: Standby, span: Span, keys: Keys) -> Segments:
    """The spells that overlap `span`, and that are not of the standby's first cluster.

    Each profile has a key.
    """
    # Spell k starts somewhere within the k-th stretch of `standby.spell` steps.
    numbers = np.arange(span.lo // standby.spell - 1, span.hi // standby.spell + 2)
    spell_keys = derive(derive(keys, 0)[:, None], numbers)
    when, which, *_ = uniforms(spell_keys)
    borders = ((numbers + when) * standby.spell // 1).astype(np.int64)
    drawn = Choices(standby.shares).draw(np.zeros(which.size, np.int64), which.ravel()).reshape(which.shape)
    seen = np.maximum(borders[:, :-1], span.lo) < np.minimum(borders[:, 1:], span.hi)
    profile, spell = (drawn[:, :-1] * seen).nonzero()
    start, stop, key = borders[profile, spell], borders[profile, spell + 1], spell_keys[profile, spell]
    cluster = standby.clusters[drawn[profile, spell]]
    return Segments(profile, start, stop - start, stop, cluster, key, key)
