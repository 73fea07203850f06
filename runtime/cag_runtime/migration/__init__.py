"""Earlier formats, brought up to date as they are read. No other module knows what they looked like."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.migration import format1, format2
from cag_runtime.model.manifest import FORMAT
from cag_runtime.model.schema import require

Plain = dict[str, Any]


def migrate_manifest(plain: Plain) -> Plain:
    """From what `json.loads` gives for a manifest of any released format."""
    if plain["format"] == FORMAT:
        return plain
    for key in ("appliances", "period_s"):
        require(key in plain, f"the top level lacks the key {key!r}")
    with _refusing_damage(plain["format"]):
        appliances = migrate_appliances(plain["appliances"], plain["format"], plain["period_s"])
    return plain | {"format": FORMAT, "appliances": appliances}


def migrate_appliances(appliances: dict[str, Plain], version: int, period_s: float) -> dict[str, Plain]:
    """A follower of format 1 needs its parent among them."""
    with _refusing_damage(version):
        if version == 1:
            return {name: format1.migrate(x, appliances, period_s) for name, x in appliances.items()}
        return {name: format2.migrate(x) for name, x in appliances.items()}


@contextmanager
def _refusing_damage(version: int) -> Iterator[None]:
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except CagError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise CagError(f"it is no whole model of format {version} ({error!r})") from None
