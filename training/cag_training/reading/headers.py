"""What a column's header says: whose reading it is, of what, in which unit, and in which role.

A name is only the first word on a role. `mains` and `totals` then check the numbers.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cag_runtime.names import words_of
from cag_runtime.writers.nilmtk import appliance_type
from cag_training.reading.notes import one_line

Quantity = Literal["power", "energy", "temperature"]


@dataclass(frozen=True)
class Unit:
    symbol: str
    quantity: Quantity
    scale: float  # To W or Wh.


_PREFIXES = {"": 1, "k": 1e3, "M": 1e6, "m": 1e-3}
_UNITS = {f"{prefix}W": Unit(f"{prefix}W", "power", scale) for prefix, scale in _PREFIXES.items()}
_UNITS |= {f"{symbol}h": Unit(f"{symbol}h", "energy", unit.scale) for symbol, unit in _UNITS.items()}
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
_LAST_WORD = re.compile(r"[\s_.,:/(\[\uff08-]*([^\W_]+)[\s)\]\uff09]*$")
_REPEAT = re.compile(r" \(no\. (\d+)\)")  # As `distinct` writes it.
_DATE = re.compile(r"\d{4}([-_.]?\d\d){1,2}([-_T ]?\d\d([-_.:]?\d\d){1,2})?|\d\d[-_.]\d\d[-_.]\d{4}")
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
    "today from leistung interval register wh"
)
# A part of a whole is a phase, a leg, a tariff's register or one roof's panels.
PHASE = re.compile(r"(?i)[\s_(\[-]*(?<![a-z])(?:l|leg|phase)(?:[ _]?\d|[ _][abc])(?![a-z\d])[)\]]?")
_PART = re.compile(r"( (\d+|[abct]|tariff|rate|day|night|off|peak|offpeak|high|low|ht|nt|east|west|south))+$")
_NUMBERED_HOME = re.compile(rf"\b(?:{'|'.join(HOME_WORDS)}) (?:id )?(\d+|[a-z]\b)")
_LOADS = re.compile("heat|pump|charger|plug|socket|outlet|fan|cool|shower|appliance")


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
    return _SPELLED_UNIT.sub(lambda x: f"{(x[1] or x[2] or '')[:1].lower()}W{'h' * any(x.group(3, 4))}", text)


def parse_header(text: str, beside: Collection[str] = ()) -> Header:
    """`beside` are the table's other headers: next to "V", "A" is no plug's name."""
    repeat, text = _REPEAT.findall(text), _REPEAT.sub("", text)
    text = re.sub(r"\b[kK] (Wh?)\b", r"k\1", _with_symbols(one_line(text)))
    # A letter in brackets after the unit is a phase, as in Shelly's "Active energy Wh (A)" and "... (B)".
    text = re.sub(r"(?<= Wh) \(([ABC])\)$", r" phase \1" * any(x.endswith(" Wh (B)") for x in beside), text)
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
    name = "" if _GENERIC.issuperset(words) else " ".join([_without_quantity(text, quantity), *repeat])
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


def distinct(headers: list[str]) -> list[str]:
    """Headers that can key a table: a second "Fan" is "Fan (no. 2)", and an empty one says so."""
    named = [" ".join(header.split()) or f"Unnamed {at + 1}" for at, header in enumerate(headers)]
    return [f"{x} (no. {named[:at].count(x) + 1})" if x in named[:at] else x for at, x in enumerate(named)]


def role_of(name: str, alone: bool = False) -> str:
    """`alone` says that there is no other column, and so no reason to take "House" for a total."""
    words = family_of(name)[0].split()
    if obis := re.search(r"(?<![\d.])([12])\.[78]\.\d|^A([+-])$", name):  # Codes of a meter's registers.
        return "mains" if (obis[1] or obis[2]) in "1+" else "export"
    if _EXPORT.search(_spaced(name)):
        return "export"
    if not words:
        return "mains" if PHASE.search(_spaced(name)) else "appliance"
    last = next((word for word in reversed(words) if word not in ("total", "net")), "")
    if last in _GENERATION:
        return "generation"
    vague = _VAGUE.issuperset(words) and (alone or home_number(name))
    whole = last in _MAINS or _WHOLE.issuperset(words) or _GRID.issuperset(words[-2:])
    return "mains" if whole and not vague else "appliance"


def family_of(name: str) -> tuple[str, bool]:
    """What the parts of a whole have in common, as "mains" for "Mains_A"; and whether this names a part."""
    unfilled = " ".join(word for word in _spaced(name).split() if word not in _FILLER)
    family = _PART.sub("", " " + " ".join(PHASE.sub(" ", unfilled).split())).strip()
    return family, family != unfilled


def is_grid(name: str) -> bool:
    """Whether it names what the grid supplied, which lacks what the home generated for itself."""
    return bool(_GRID.intersection(_spaced(name).split()))


def home_number(name: str) -> str | None:
    found = _NUMBERED_HOME.search(_spaced(name))
    return found[1] if found else None


def names_a_load(name: str) -> bool:
    return appliance_type(name) != "unknown" or bool(_LOADS.search(name.lower()))


def _spaced(name: str) -> str:
    """The name's words and numbers, in lower case and a space apart."""
    return " ".join(re.findall(r"\d+|[^\d\s]+", " ".join(words_of(name))))
