"""What a meter's name says that it measures: an appliance, the mains, generation or export.

A name is only the first word on the matter. `mains` and `totals` then check the numbers.
"""

import re

from cag_runtime.names import words_of
from cag_runtime.writers.nilmtk import appliance_type
from cag_training.reading.headers import word_set

HOME_WORDS = word_set("house home household building dwelling customer dataid lclid nmi mprn mpan haus")
# The last word decides for these, so that "Cabin mains" is a mains and "Solar pump" an appliance.
_MAINS = word_set("mains agg aggregate aggregated grid hausverbrauch gesamtverbrauch netzbezug")
_GENERATION = word_set(
    "solar pv photovoltaic gen generation generated production produced yield inverter erzeugung ertrag"
)
# These count only where the name has no others: "Total usage" is the mains, and "Pool house" is not.
_GRID = word_set("grid net import imported offtake delivered bezug netzbezug afname levering")
_VAGUE = word_set("house home household building site use consumed global overall net")
_WHOLE = _MAINS | _GRID | _VAGUE | word_set("main all total sum gesamt whole")
_EXPORT = re.compile(
    r"\b(export(ed)?|return(ed)?|received|surplus|injecti(e|on)|terug\w+|\w*einspeisung|feed ?in|to grid)\b"
)
_FILLER = word_set(
    "power p energy active real ac consumption usage load demand electricity smart meter panel panels output "
    "today from leistung interval register"
)
# A part of a whole is a phase, a leg, a tariff's register or one roof's panels.
_PHASE = re.compile(r"\b(l|leg|phase) (\d|[abc])\b")
_PART = re.compile(r"( (\d+|[abct]|tariff|rate|day|night|off|peak|offpeak|high|low|ht|nt|east|west|south))+$")
_NUMBERED_HOME = re.compile(rf"\b(?:{'|'.join(HOME_WORDS)}) (?:id )?(\d+|[a-z]\b)")
_LOADS = re.compile("heat|pump|charger|plug|socket|outlet|fan|cool|shower|appliance")


def role_of(name: str, alone: bool = False) -> str:
    """`alone` says that there is no other column, and so no reason to take "House" for a total."""
    words = family_of(name).split()
    if obis := re.search(r"(?<![\d.])([12])\.[78]\.\d|^A([+-])$", name):  # Codes of a meter's registers.
        return "mains" if (obis[1] or obis[2]) in "1+" else "export"
    if _EXPORT.search(_spaced(name)):
        return "export"
    if not words:
        return "mains" if _PHASE.search(_spaced(name)) else "appliance"
    last = next((word for word in reversed(words) if word not in ("total", "net")), "")
    if last in _GENERATION:
        return "generation"
    vague = _VAGUE.issuperset(words) and (alone or home_number(name))
    whole = last in _MAINS or _WHOLE.issuperset(words) or _GRID.issuperset(words[-2:])
    return "mains" if whole and not vague else "appliance"


def family_of(name: str) -> str:
    """What the parts of one whole have in common: "mains" for "Mains_A" and "Mains L2 power"."""
    return _PART.sub("", " " + " ".join(_PHASE.sub("", _unfilled(name)).split())).strip()


def phase_of(name: str) -> str | None:
    found = _PHASE.search(_spaced(name))
    return found[2] if found else None


def without_phase(name: str) -> str:
    return re.sub(r"(?i)[\s_(\[-]*(?<![a-z])(l|leg|phase)[ _]?[\dabc](?![a-z\d])[)\]]?", "", name).strip()


def is_part(name: str) -> bool:
    return family_of(name) != _unfilled(name)


def is_grid(name: str) -> bool:
    """Whether it names what the grid supplied, which lacks what the home generated for itself."""
    return bool(_GRID.intersection(_spaced(name).split()))


def home_number(name: str) -> str | None:
    found = _NUMBERED_HOME.search(_spaced(name))
    return found[1] if found else None


def names_a_load(name: str) -> bool:
    return appliance_type(name) != "unknown" or bool(_LOADS.search(name.lower()))


def _unfilled(name: str) -> str:
    return " ".join(word for word in _spaced(name).split() if word not in _FILLER)


def _spaced(name: str) -> str:
    """The name's words and numbers, in lower case and a space apart."""
    return " ".join(re.findall(r"\d+|[^\d\s]+", " ".join(words_of(name))))
