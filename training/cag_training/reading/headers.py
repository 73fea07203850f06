"""What a column's header says: whose reading it is, of what, and in which unit."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from cag_training.reading.notes import one_line

Quantity = Literal["power", "energy"]


@dataclass(frozen=True)
class Unit:
    symbol: str
    quantity: Quantity
    scale: float  # To W or Wh.


WATT = Unit("W", "power", 1)
_UNITS = {
    spelling: unit
    for unit, spellings in {
        WATT: "w watt watts",
        Unit("kW", "power", 1e3): "kw kilowatt kilowatts",
        Unit("mW", "power", 1e-3): "mw",
        Unit("MW", "power", 1e6): "MW",
        Unit("Wh", "energy", 1): "wh watthours",
        Unit("kWh", "energy", 1e3): "kwh",
        Unit("mWh", "energy", 1e-3): "mwh",
        Unit("MWh", "energy", 1e6): "MWh",
        Unit("Wmin", "energy", 1 / 60): "wmin",
        Unit("J", "energy", 1 / 3600): "joules",
    }.items()
    for spelling in spellings.split()
}


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


TIME_WORDS = _set("time timestamp datetime date ts t unix unixtime epoch utc zeit zeitstempel datum uhrzeit")
NAME_WORDS = _set(
    "appliance device name entity sensor plug socket channel meter label variable series id house home "
    "building"
)
KIND_WORDS = _set("field measurement quantity metric")
_POWER_WORDS = _set("power wattage leistung puissance potencia vermogen")
_ENERGY_WORDS = _set("energy energie counter")
_SUMMED = _set("total today yesterday daily weekly monthly cumulative")
# Dropped from the end of a name: "Fridge active power" is the Fridge.
_TRAILING = _POWER_WORDS | _ENERGY_WORDS | _set("active consumption verbrauch current value reading")
# A header of only these names no appliance.
_GENERIC = _TRAILING | _set("p apower real load usage values first last mean avg average in today cumulative")
_NEVER_DRAWN = _set(
    "reactive apparent returned export exported generation production factor limit va var kva kvar kvarh"
)
_OTHER_QUANTITY = _set(
    "voltage volt volts vrms irms spannung current amps ampere amperes amperage intensity frequency freq "
    "hz pf temperature temp humidity rssi linkquality unnamed unix epoch timestamp"
)
# Only as a header's last word, since a "Battery charger" is an appliance.
_OTHER_ENDING = _set(
    "v ma index idx id row no nr count number flag flags issues status state on off relay valid quality "
    "battery signal cost price tariff year month day weekday hour minute second seconds time date seed ts "
    "elapsed step sample"
)
_OTHER_UNIT = re.compile(r"[(\[]\s*(a|v|mv|ma|s|ms|%|°\s*[cf]|€|\$|£)\s*[)\]]", re.IGNORECASE)
_LAST_WORD = re.compile(r"[\s_.,:/(\[-]*([^\W_]+)[\s)\]]*$")
_DATE = re.compile(
    r"\d{4}[-_.]?\d\d(?:[-_.]?\d\d)?(?:[-_T ]?\d\d(?:[-_.:]?\d\d){1,2})?|\d\d[-_.]\d\d[-_.]\d{4}"
)


@dataclass(frozen=True)
class Header:
    name: str  # Empty if the header names only a quantity, as "Power (W)" does.
    unit: Unit | None
    quantity: Quantity | None  # By its unit or its words; None if neither says.
    other: bool  # It is something else: voltage, a flag, energy fed back...


def unit_of(word: str) -> Unit | None:
    return _UNITS.get(word) or _UNITS.get(word.lower())


def words_of(text: str) -> list[str]:
    """The words of "fridge_power", "Fridge power" or "FridgePower", in lower case."""
    return [word.lower() for word in _split(text)]


def _split(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text))


def same_name(name: str) -> str:
    """What two spellings of one name have in common."""
    return one_line(unicodedata.normalize("NFKC", name)).casefold().rstrip(".")


def parse_header(text: str) -> Header:
    text = re.sub(r"\b[kK] (Wh?)\b", r"k\1", one_line(text))
    unit = next(filter(None, map(unit_of, reversed(_split(text)))), None)
    words = [word for word in words_of(text) if not unit_of(word)]
    stems = [word.rstrip("0123456789") for word in words]
    quantity = unit.quantity if unit else _quantity(set(stems))
    other = bool(
        _NEVER_DRAWN.intersection(stems)
        or (not unit and (_OTHER_UNIT.search(text) or _OTHER_ENDING.intersection(stems[-1:])))
        or (not quantity and (_OTHER_QUANTITY.intersection(stems) or words in ([], ["t"])))
    )
    # A letter in brackets after the unit is a phase, as in Shelly's "Active energy Wh (A)".
    generic = _GENERIC.issuperset(words[:-1] if unit and re.search(r"\([ABC]\)$", text) else words)
    return Header("" if generic else _without_quantity(text, quantity), unit, quantity, other)


def _quantity(words: set[str]) -> Quantity | None:
    if words & _ENERGY_WORDS or ("consumption" in words and words & _SUMMED):
        return "energy"
    return "power" if words & _POWER_WORDS or {"current", "consumption"} <= words else None


def _without_quantity(name: str, quantity: Quantity | None) -> str:
    trailing = _TRAILING | _SUMMED if quantity == "energy" else _TRAILING
    while (last := _LAST_WORD.search(name)) and last.start():
        if not (unit_of(last[1]) or last[1].lower() in trailing):
            break
        name = name[: last.start()]
    return name.removesuffix(" in").lstrip("_")


def name_from_path(path: PurePath) -> str:
    """The appliance of a file whose columns name none: its stem without dates, or else its folder."""
    stem = re.sub(r"(\.[a-z]\w{1,6}){1,2}$", "", path.name, flags=re.IGNORECASE)
    return _DATE.sub("", stem).strip(" _-.") or path.parent.name or stem
