"""Finding an appliance by its name as a user types it."""

import re
import unicodedata
from collections.abc import Iterable

from cag_runtime.errors import CagError

UNMETERED = "Unmetered"  # The rest of a mains, which no plug measures.


def same_name(name: str) -> str:
    """What two spellings of one name have in common, whatever their letter case, spaces and final dots."""
    spaced = " ".join(unicodedata.normalize("NFKC", name).split())
    return "".join(filter(str.isprintable, spaced)).casefold().rstrip(".")


def words_of(text: str, keep_case: bool = False) -> list[str]:
    """The words of "fridge_power", "Fridge power" or "FridgePower". The unit in "FridgekWh" is one word."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=kWh?\b)|(?<=[a-z]{2})(?!(?<=k)Wh?\b)(?=[A-Z])", " ", text)
    return re.findall(r"[^\W_]+", spaced if keep_case else spaced.lower())


def find_name(wanted: str, names: Iterable[str]) -> str | None:
    """The name that is `wanted`, or else the only one that is another spelling of it."""
    alike = [name for name in names if same_name(name) == same_name(str(wanted))]
    if wanted in alike:
        return wanted
    return alike[0] if len(alike) == 1 else None


def match_name(wanted: str, names: Iterable[str]) -> str:
    """As `find_name`, but a name that is not found is an error."""
    names = list(names)
    if (found := find_name(wanted, names)) is None:
        raise CagError(f"unknown appliance {wanted!r}; choose from {', '.join(names)}")
    return found
