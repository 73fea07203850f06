"""Format 2, which had one kind of entry for all appliances, and two sets of keys for the effects of date and
weather."""

from dataclasses import fields
from typing import Any

import numpy as np

from cag_runtime.model.appliances import Population, RestOfHouse, WholeHouse

Plain = dict[str, Any]


def migrate(appliance: Plain) -> Plain:
    """It uses up `appliance`."""
    if days := (appliance.get("schedule") or {}).get("days"):
        _gather_day_effects(days)
    for program in appliance.get("programs", ()):
        program.pop("smooth", None)  # The joins that were blended.
    if edges := appliance.pop("edges", None):
        for cluster in appliance["clusters"]:
            cluster["edges"] = edges
    if house := appliance.get("house"):
        _gather_house_effects(house)
        return _as(WholeHouse, appliance)
    if population := appliance.get("population"):
        makes = [migrate(make.pop("appliance")) | make for make in population["makes"]]
        return _as(Population, appliance | {"home_shares": population["kinds"], "makes": makes})
    return _as(RestOfHouse, appliance) if appliance.get("detail") else appliance


def _as(kind: Any, appliance: Plain) -> Plain:
    """Without the keys that only other kinds of entry use."""
    return {x.name: appliance[x.name] for x in fields(kind) if x.name in appliance} | {"kind": kind.kind}


def _gather_day_effects(days: Plain) -> None:
    by_season, by_temperature = days.pop("months", None), days.pop("temperature", None)
    if by_season or by_temperature:
        recorded_c = by_temperature and [by_temperature[0][0], by_temperature[0][-1]]
        days["effects"] = {"by_season": by_season, "by_temperature": by_temperature, "recorded_c": recorded_c}


def _gather_house_effects(house: Plain) -> None:
    effects = {key: house.pop(key) for key in ("by_weekday", "by_season")}
    along_range = house.pop("by_temperature")
    if range_c := house["seasons"].get("range_c"):
        knots_c = np.linspace(range_c[0], range_c[1], len(along_range)).tolist()
        effects |= {"by_temperature": [knots_c, along_range], "recorded_c": range_c}
    house["effects"] = effects
