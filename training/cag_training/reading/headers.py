"""What a column's header says: whose reading it is, of what, and in which unit."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cag_runtime.names import words_of
from cag_training.reading.notes import one_line

Quantity = Literal["power", "energy", "temperature"]


@dataclass(frozen=True)
class Unit:
    symbol: str
    quantity: Quantity
    scale: float  # To W or Wh.


_BASE_UNITS: dict[str, Quantity] = {"W": "power", "Wh": "energy"}
_UNITS = {
    prefix + symbol: Unit(prefix + symbol, quantity, scale)
    for prefix, scale in (("", 1), ("k", 1e3), ("M", 1e6), ("m", 1e-3))
    for symbol, quantity in _BASE_UNITS.items()
}
_UNITS |= {"Wmin": Unit("Wmin", "energy", 1 / 60), "joules": Unit("J", "energy", 1 / 3600)}
_UNITS |= {symbol.lower(): unit for symbol, unit in _UNITS.items()}  # So that "mw" is the milliwatt.
WATT = _UNITS["W"]


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_POWER_WORDS = word_set("power wattage leistung puissance potencia vermogen")
_ENERGY_WORDS = word_set("energy energie counter")
_SUMMED = word_set("total today yesterday daily weekly monthly cumulative")
# Dropped from the end of a name: "Fridge active power" is the Fridge.
_TRAILING = _POWER_WORDS | _ENERGY_WORDS | word_set("active consumption verbrauch current value reading")
# A header of only these names no appliance.
_GENERIC = _TRAILING | word_set(
    "p apower real load usage values volume first last mean avg average in today cumulative hh per half hour "
    "read interval electric consumo consommation verbruik"
)
_NEVER_DRAWN = word_set(
    "reactive apparent reactivepower apparentpower factor limit forecast va var kva kvar kvarh co2 euro eur "
    "cost costs price tax pence cents usd gbp kosten preis coste importe prix"
)
_OTHER_QUANTITY = word_set(
    "voltage volt volts vrms irms spannung current amps ampere amperes amperage intensity frequency freq "
    "hz pf temperature temp humidity dew dewpoint rssi linkquality unnamed unix epoch timestamp"
)
# Only as a header's last word, since a "Battery charger" and a "Pressure cooker" are appliances.
_OTHER_ENDING = word_set(
    "v u ma index idx id row no nr count number flag flags issues status state on off relay valid quality "
    "battery signal cost price tariff year month week weekday hour minute second seconds time date seed ts "
    "elapsed step sample pressure speed bearing direction visibility cover probability rain precipitation "
    "irradiance radiation illuminance lux"
)
_OTHER_UNIT = re.compile(
    r"[(\[]\s*(a|v|mv|ma|s|ms|%|°\s*[cf]|€|\$|£|eur|hpa|mbar|m[3³]|ppm|\w+/[sh])\s*[)\]]|[a-z]\dv$",
    re.IGNORECASE,
)
_RATE = re.compile(r"([(\[]\S+|\b(p|ct?|cents?)|[€£$]) ?(/|per ) ?[kM]?Wh")  # A price, or grams, per kWh.
_SPELLED_UNIT = re.compile(
    r"(?<![a-z])(?:(k|kilo|milli)[ _-]?|(m))?(?:watts?(?:[ _-]?(h)(?:ours?)?)?|w[·-](h))(?![a-z])",
    re.IGNORECASE,
)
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
    word = _with_symbols(word)
    return _UNITS.get(word) or _UNITS.get(word.lower().replace("whs", "wh"))


def _with_symbols(text: str) -> str:
    """With "kW" for "kWatts", "Wh" for "watt-hours", and so on."""
    return _SPELLED_UNIT.sub(
        lambda unit: f"{(unit[1] or unit[2] or '')[:1].lower()}W{'h' if unit[3] or unit[4] else ''}", text
    )


def parse_header(text: str, beside: Collection[str] = ()) -> Header:
    """`beside` are the table's other headers: next to "V", "A" is no plug's name."""
    text = re.sub(r"\b[kK] (Wh?)\b", r"k\1", _with_symbols(one_line(text)))
    unit = next(filter(None, map(unit_of, reversed(words_of(text, keep_case=True)))), None)
    words = [word for word in words_of(text) if not unit_of(word)]
    stems = [re.sub(r"(?<!^id)(?<!\d)\d+$", "", word) for word in words]  # "ID7" is someone, and no id.
    measured = unit.quantity if unit else "power" if text == "P" else _measured(stems)
    quantity = None if measured == "other" else measured
    other = bool(
        measured == "other"
        or _RATE.search(text)
        or _NEVER_DRAWN.intersection([*words, *stems])
        or (not unit and (_OTHER_UNIT.search(text) or _OTHER_ENDING.intersection(stems[-1:])))
        or (not quantity and words in ([], ["t"], ["day"]))
        or re.fullmatch(r"I\d|[IUVQS][_ ]?(L\d|rms|agg|total)", text)
        or (text in ("A", "I") and bool({"V", "U"}.intersection(beside)))
        or (words[:1] == ["gas"] and _GENERIC.issuperset(words[1:]))
    )
    # A letter in brackets after the unit is a phase, as in Shelly's "Active energy Wh (A)".
    if unit and (phase := re.search(r"\(([ABC])\)$", text)) and _GENERIC.issuperset(words[:-1]):
        others = any(re.search(rf"\((?!{phase[1]})[ABC]\)$", header) for header in beside)
        return Header(f"Phase {phase[1]}" if others else "", unit, quantity, other)
    name = "" if _GENERIC.issuperset(words) else _without_quantity(text, quantity)
    return Header(name, unit, quantity, other)


def _measured(words: list[str]) -> Quantity | Literal["other"] | None:
    """The last word for a quantity decides: "energy_power" is power, and "power_strip_voltage" is not."""
    if "consumption" in words and (_SUMMED.intersection(words) or "current" in words):
        return "power" if "current" in words else "energy"
    for word in reversed(words):
        if word in _POWER_WORDS | _ENERGY_WORDS | _OTHER_QUANTITY:
            return "power" if word in _POWER_WORDS else "energy" if word in _ENERGY_WORDS else "other"
    return None


def _without_quantity(name: str, quantity: Quantity | None) -> str:
    trailing = _TRAILING | _SUMMED if quantity == "energy" else _TRAILING
    while (last := _LAST_WORD.search(name)) and last.start():
        if not (unit_of(last[1]) or last[1].lower() in trailing):
            break
        name = name[: last.start()]
    return name.removesuffix(" in").lstrip("_")


def name_from_path(path: Path) -> str:
    """The appliance of a file whose columns name none: its stem without dates, or else its folder."""
    stem = re.sub(r"(\.[a-z]\w{1,6}){1,2}$", "", path.name, flags=re.IGNORECASE)
    return without_dates(stem) or path.absolute().parent.name or stem


def without_dates(text: str) -> str:
    return _DATE.sub("", text).strip(" _-.")
