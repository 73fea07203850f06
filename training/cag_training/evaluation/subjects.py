"""What is judged: the appliances that both the model and the data have, and their total."""

from dataclasses import dataclass, replace

import numpy as np

from cag_runtime.homes.climate import DailyWeather
from cag_runtime.model.schema import require
from cag_runtime.names import UNMETERED, find_name
from cag_runtime.sampler import Sampler
from cag_runtime.times import parse_zone
from cag_training.evaluation.verdicts import TOTAL
from cag_training.recording import Dataset, Recording
from cag_training.twins import Comparison, compare, recorded_steps, with_samples

Homes = dict[str, Dataset]  # By their names in the data.


@dataclass(frozen=True)
class Pairing:
    """Some appliances of a model, and each home's recording of their sum."""

    sampler: Sampler
    names: tuple[str, ...]
    homes: list[Recording]
    weathers: list[DailyWeather | None]

    def compare(self, days: float, seed: int, like: Comparison | None = None) -> Comparison:
        """With at least so many generated days; and two rounds, or as many as `like` has."""
        rounds = len(like.generated) if like else 2
        return compare(self.sampler, self.names, self.homes, self.weathers, rounds, seed, like, days)


@dataclass(frozen=True)
class Subjects:
    sums: dict[str, tuple[str, ...]]  # By appliance or TOTAL: the model's appliances that add up to it.
    by_mains: bool  # Whether a home's mains is its total, rather than the sum of its plugs.
    many: bool  # Whether there are many homes.
    notes: list[str]  # On what is left out.

    @classmethod
    def choose(cls, known: list[str], homes: list[Dataset], by_name: bool) -> "Subjects":
        """`known` are the model's appliances. `by_name` says that the user chose some of the data's."""
        many, names = len(homes) > 1, dict.fromkeys(name for home in homes for name in home.appliances)
        shared = [name for name in known if find_name(name, names)]
        unknown = [name for name in names if shared and not find_name(name, known)]
        sums: dict[str, tuple[str, ...]] = {name: (name,) for name in shared}
        if many:  # A model is of whole homes if it has `Unmetered`, or calls the same thing otherwise.
            by_mains = not by_name and (UNMETERED in shared or not shared)
            sums = {} if shared == [UNMETERED] else sums
            total = known if by_mains else shared if len(sums) != 1 else []
        else:
            by_mains = bool(homes[0].mains) and not (unknown or by_name) and len(shared) > 1
            total = shared if by_mains else []
        sums |= {TOTAL: tuple(total)} if total else {}
        require(sums, f"the data holds none of the model's appliances, which are {', '.join(known)}")
        notes, absent = [], [name for name in known if name not in shared + total]
        if unknown:
            also = " So is the total." if homes[0].mains and not (many or by_name) else ""
            notes.append(f"Left out, as the model lacks them: {', '.join(unknown)}.{also}")
        if absent and not by_name:
            notes.append(f"Left out, as the data lacks them: {', '.join(absent)}.")
        return cls(sums, by_mains, many, notes)

    def pair(self, name: str, sampler: Sampler | None, homes: Homes) -> Pairing | None:
        """None where the model or all the homes lack it. The homes' appliances have the model's names."""
        found = [(own, home.weather) for home in homes.values() if (own := self._recording(name, home))]
        if not (found and sampler and set(self.sums[name]) <= set(sampler.appliances)):
            return None
        recordings, weathers = zip(*found, strict=True)
        daily = {x: DailyWeather.of(x, parse_zone(recordings[0].tz)) for x in dict.fromkeys(weathers) if x}
        return Pairing(sampler, self.sums[name], list(recordings), [daily.get(x) for x in weathers])

    def _recording(self, name: str, home: Dataset) -> Recording | None:
        plugs = list(home.appliances.values())
        if name == TOTAL and self.by_mains and home.mains:
            return home.mains
        if name in home.appliances or not (self.many and plugs):
            return home.appliances.get(name)
        if name == TOTAL:
            return _sum(plugs)
        # Among many homes, one without this plug counts as not owning the appliance.
        return with_samples(plugs[0], recorded_steps(plugs[0]), np.zeros(plugs[0].steps, np.float32))


def with_names(homes: Homes, names: list[str]) -> Homes:
    """With only these appliances of a model, under its names, however the data spells them."""

    def own(home: Dataset) -> dict[str, Recording]:
        return {name: home.appliances[x] for name in names if (x := find_name(name, home.appliances))}

    return {label: replace(home, appliances=own(home)) for label, home in homes.items()}


def _sum(plugs: list[Recording]) -> Recording | None:
    """Over the steps at which every plug was recorded, if there are any."""
    steps, watts = recorded_steps(plugs[0]), plugs[0].watts
    for plug in plugs[1:]:
        steps, here, there = np.intersect1d(steps, recorded_steps(plug), True, return_indices=True)
        watts = watts[here] + plug.watts[there]
    return with_samples(plugs[0], steps, watts) if len(steps) else None
