"""Earlier formats, brought up to date as they are read. No other module knows what they looked like."""

from typing import Any

import numpy as np

from cag_runtime.errors import CagError
from cag_runtime.migration import format1, format2
from cag_runtime.model.manifest import FORMAT


def migrate_manifest(plain: dict[str, Any]) -> dict[str, Any]:
    """From what `json.loads` gives for a manifest of any released format.

    Only `format`, `period_s` and `appliances` are read. A follower of format 1 needs its parent among those.
    """
    version = plain["format"]
    try:
        old = new = plain["appliances"]
        with np.errstate(all="raise", under="ignore"):
            if version == 1:
                new = {name: format1.migrate(x, old, plain["period_s"]) for name, x in old.items()}
            elif version == 2:
                new = {name: format2.migrate(x) for name, x in old.items()}
    except CagError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise CagError(f"it is no whole model of format {version} ({error!r})") from None
    return plain | {"format": FORMAT, "appliances": new}
