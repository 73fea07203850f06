"""What the home consumed, from its meters of the mains, of generation and of export."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cag_runtime.clock import HOUR_MS
from cag_runtime.errors import CagError
from cag_runtime.names import same_name
from cag_training.reading.channel import Channel
from cag_training.reading.faults import goes_negative
from cag_training.reading.grid import Grid
from cag_training.reading.headers import family_of, is_grid, names_a_load
from cag_training.reading.notes import column_options, listed, option
from cag_training.reading.totals import CLOSE, EdgeSample

MOST_PARTS = 4  # Three phases, or four tariffs. More meters of one name are so many homes.


def find_mains(meters: list[Channel]) -> Channel | None:
    """The largest total. Any other of one home fits under it, such as its net import."""
    families = _families([meter for meter in meters if meter.role == "mains"])
    if told := [meter for parts in families if any(x.told.role for x in parts) for meter in parts]:
        families = [told]  # The user names each leg of a mains, but no two totals.
    for parts in (parts for parts in families if len(parts) > 1):
        if len(parts) > MOST_PARTS and not told:
            raise _several_homes(parts)
        parts[0].note(f"stands for the sum of {listed(part.name for part in parts)}")
    totals = sorted(map(_added, families), key=lambda meter: -meter.watts.mean())
    for other in totals[1:]:
        if _take_turns(totals[0].watts, other.watts):  # The same meter, under another name in later files.
            totals[0].watts = totals[0].watts.combine_first(other.watts)
        elif (other.watts - totals[0].watts).clip(0).mean() > CLOSE * abs(totals[0].watts.mean()):
            raise _several_homes([totals[0], other])
        else:
            other.take_for("ignore", f"{totals[0].name} is the mains")
    return totals[0] if totals and len(totals[0].watts) else None


def with_phases_added(meters: list[Channel]) -> list[Channel]:
    """One appliance for "Oven L1" and "Oven L2", unless their total is there too."""
    wholes: dict[tuple[str, str], list[Channel]] = {}
    for meter in meters:
        wholes.setdefault((same_name(meter.whole or meter.name), meter.role), []).append(meter)
    kept = []
    for parts in wholes.values():
        total = next((meter for meter in parts if not meter.whole or len(parts) == 1), None)
        for phase in (part for part in parts if part is not total):
            phase.take_for("appliance", f"it is a phase of {phase.whole}")
        kept.append(total or replace(_added(parts), name=parts[0].whole))
    return kept


def consumption(mains: Channel, meters: list[Channel]) -> Channel | None:
    """The mains, with what the home generated and used itself. None for a home that is to be left out."""
    made, sold = (_sum([x for x in meters if x.role == role]) for role in ("generation", "export"))
    watts, signed = mains.watts, goes_negative(mains.watts.to_numpy())
    if made and made.generated:  # A profile without a roof has no meter of it.
        watts = watts.add(made.watts, fill_value=0)
    elif made and (signed or is_grid(mains.name) or _sinks_with(watts, made.watts)):
        if sold and not signed:
            watts = watts - sold.watts
        elif not signed and (watts[made.watts.reindex(watts.index) > 0] <= 0).mean() > 0.05:
            raise made.doubt(f"generates while {mains.name!r} rests at 0, and no column holds the export")
        watts = (watts + made.watts).dropna()
        mains.note("counts as a net meter, so the generation is added to it")
    elif sold and not made:
        mains.note("the home exports, so this lacks what it generates for itself")
    if goes_negative(watts.to_numpy()):
        cause = f"goes down to {watts.min():.0f} W, so it is not what the home consumed"
        if mains.source.options.homes:  # However many homes export, the others are still good.
            mains.source.note(f"left out the home whose {mains.name!r} {cause}")
            return None
        plugs = [meter.name for meter in meters[:9] if meter.role == "appliance"]
        raise mains.doubt(cause, also=[option("--column", f"{name}=generation") for name in plugs])
    return replace(mains, watts=watts)


def _families(meters: list[Channel]) -> list[list[Channel]]:
    """The meters, with the parts of each whole together."""
    families: dict[tuple[str, bool], list[Channel]] = {}
    for meter in meters:
        family, is_part = family_of(meter.name)
        families.setdefault((family if is_part else meter.name, is_part), []).append(meter)
    return list(families.values())


def _added(parts: list[Channel]) -> Channel:
    """Under the first one's name. Phases add up where all were recorded, and tariffs follow each other."""
    watts = parts[0].watts
    for other in (part.watts for part in parts[1:]):
        watts = watts.add(other, fill_value=0) if _take_turns(watts, other) else (watts + other).dropna()
    return replace(parts[0], watts=watts)


def _take_turns(one: "pd.Series[float]", other: "pd.Series[float]") -> bool:
    return len(one.index.intersection(other.index)) < min(len(one), len(other)) / 2


def _several_homes(meters: list[Channel]) -> CagError:
    cause = f"{listed((meter.name for meter in meters), 3)} cannot be one home's mains"
    ways_out = [way for x in meters[:3] for way in column_options(x.name, "ignore", "appliance")]
    return meters[0].source.stop(cause, "--homes columns", *ways_out)


def _sum(meters: list[Channel]) -> Channel | None:
    """Without meters that repeat another, or the others together. None if that leaves nothing at all."""
    kept: list[Channel] = []
    for meter in sorted(map(_added, _families(meters)), key=lambda meter: meter.watts.mean()):
        known = [*kept, _added(kept)] if kept else []
        differences = [(meter.watts - other.watts).abs().mean() for other in known]
        if meter.watts.any() and not any(each <= CLOSE * meter.watts.abs().mean() for each in differences):
            kept.append(meter)
    return _added(kept) if kept else None


def _sinks_with(mains: "pd.Series[float]", made: "pd.Series[float]") -> bool:
    """Whether the mains' base load falls while the home generates, which shows that it is a net one."""
    made = made.reindex(mains.index)
    bright, dark = made > made.max() / 2, made < made.max() / 20
    fall = mains[dark].quantile(0.1) - mains[bright].quantile(0.1)
    return bool(fall > np.minimum(made[bright].mean() / 3, 0.9 * mains[dark].quantile(0.1)))


def check_roles(meters: list[Channel], mains: Channel | None, grid: Grid) -> None:
    """Change the role of each meter whose numbers contradict its name. Generation becomes positive."""
    exports = any(goes_negative(meter.watts.to_numpy()) for meter in meters if meter.role == "mains")
    for meter in (meter for meter in meters if meter.role != "mains" and not meter.generated):
        watts = meter.sample
        if (watts < 0).any() and watts.clip(0).sum() < -watts.clip(None, 0).sum() / 4:
            if meter.role == "appliance" and goes_negative(watts.to_numpy()):
                meter.take_for("generation", "it is mostly negative")
            if meter.role != "appliance":  # Some meters count what leaves the home as negative.
                meter.watts = -meter.watts
                continue
        if meter.told.role:
            continue
        may_be_solar, is_solar = _likeness_to_sun(watts, grid, on_own_clock=meter.tz is not None)
        if meter.role != "appliance" and _is_drawn(meter, mains, may_be_solar):
            meter.take_for("appliance", "it behaves like a load, and not like solar panels")
        elif meter.role == "appliance" and goes_negative(watts.to_numpy()):
            raise meter.doubt("goes well below zero, as a battery or a net meter does", "mains", "generation")
        elif meter.role == "appliance" and is_solar and not names_a_load(meter.name):
            if exports:
                meter.take_for("generation", "it follows the sun, and the mains goes negative")
            elif len(meters) > 1 or meter.quantity == "power":
                raise meter.doubt("rises and sets each day, as solar panels do", "generation", "appliance")


def _is_drawn(meter: Channel, mains: Channel | None, like_solar: bool) -> bool:
    """A load fits under the mains, and lifts it. One of the two will do if it is unlike solar panels."""
    if mains is None or not (meter.watts > 0).any():
        return not like_solar
    sample = EdgeSample([mains, meter])
    evidence = sample.covers(mains.name, [meter.name]), sample.rises_with(mains.name, [meter.name])
    return all(evidence) if like_solar else any(evidence)


def _likeness_to_sun(watts: "pd.Series[float]", grid: Grid, on_own_clock: bool) -> tuple[bool, bool]:
    """Whether it may be solar panels, as it may if the data lacks some hours; and whether it plainly is."""
    hours = watts.index * grid.period_ms // HOUR_MS % 24
    day = watts.groupby(hours).mean()
    if grid.origin_ms is None or len(day) < 24 or day.max() <= 0:
        return True, False
    day, shares = day / day.max(), watts / watts.nlargest(len(watts) // 1000 + 1).min()
    between = shares[shares > 0.01].between(0.1, 0.6).mean()  # A load that only switches has no such levels.
    may = (day < 0.05).sum() >= 4 and between > 0.1 and (6 <= day.argmax() <= 17 or not on_own_clock)
    gradual = np.abs(day - np.roll(day, 1)).max() < 0.45
    every_noon = (shares[hours == day.argmax()] > 0.01).mean() > 0.9
    plainly = 5 <= (day < 0.01).sum() <= 17 and between > 0.25 and gradual and every_noon
    return bool(may), bool(plainly and watts.max() >= 100)
