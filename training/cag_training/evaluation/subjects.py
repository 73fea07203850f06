"""What is judged: the appliances that both the model and the data have, and their total."""

from dataclasses import replace

import pandas as pd

from cag_runtime.errors import require
from cag_runtime.homes.climate import DailyWeather
from cag_runtime.names import UNMETERED, find_name
from cag_runtime.sampler import Sampler
from cag_runtime.times import parse_zone
from cag_training.evaluation.verdicts import TOTAL
from cag_training.recording import Dataset, Recording, recorded_steps, with_samples
from cag_training.twins import Pairing

Homes = dict[str, Dataset]  # By their names in the data.


def pair(subject: str, names: list[str], sampler: Sampler, homes: Homes) -> Pairing | None:
    """The model's appliances `names`, with the homes' recordings of their sum. None where a side lacks it."""
    found = []
    for home in homes.values():
        if subject in home.appliances:
            found.append((home.appliances[subject], home.weather))
        elif len(homes) > 1 and subject != TOTAL and home.appliances:  # It does not own the appliance.
            other = next(iter(home.appliances.values()))
            found.append((with_samples(other, recorded_steps(other), other.watts * 0), home.weather))
    if not found or not set(names) <= set(sampler.appliances):
        return None
    recordings, weathers = zip(*found, strict=True)
    daily = {x: DailyWeather.of(x, parse_zone(recordings[0].tz)) for x in dict.fromkeys(weathers) if x}
    return Pairing(sampler, names, recordings, [daily.get(x) for x in weathers])


def choose_subjects(
    known: list[str], homes: Homes, by_name: bool
) -> tuple[dict[str, list[str]], bool, list[str]]:
    """`known` are the model's appliances. `by_name` says that the user chose some of the data's.

    Returns the model's appliances that add up to each subject, which is an appliance or TOTAL; whether a
    home's total is its mains, rather than the sum of its plugs; and notes on what is left out.
    """
    names = dict.fromkeys(name for home in homes.values() for name in home.appliances)
    shared = [name for name in known if find_name(name, names)]
    unknown = [name for name in names if shared and not find_name(name, known)]
    subjects, notes = {name: [name] for name in shared}, []
    if len(homes) > 1:  # A model is of whole homes if it has `Unmetered`, or calls the same thing otherwise.
        by_mains = not by_name and (UNMETERED in shared or not shared)
        subjects = {} if shared == [UNMETERED] else subjects
        total = known if by_mains else shared if len(subjects) != 1 else []
    else:
        by_mains = bool(next(iter(homes.values())).mains) and not by_name
        total = shared if by_mains and len(shared) > 1 and not unknown else []
    subjects |= {TOTAL: total} if total else {}
    require(subjects, f"the data holds none of the model's appliances, which are {', '.join(known)}")
    if unknown:
        also = " So is the total." if by_mains and not total else ""
        notes.append(f"Left out, as the model lacks them: {', '.join(unknown)}.{also}")
    if not by_name and (absent := [name for name in known if name not in shared + total]):
        notes.append(f"Left out, as the data lacks them: {', '.join(absent)}.")
    return subjects, by_mains, notes


def with_names(homes: Homes, names: list[str]) -> Homes:
    """With only these appliances of a model, under its names, however the data spells them."""

    def own(home: Dataset) -> dict[str, Recording]:
        return {name: home.appliances[x] for name in names if (x := find_name(name, home.appliances))}

    return {label: replace(home, appliances=own(home)) for label, home in homes.items()}


def add_total(home: Dataset, by_mains: bool) -> None:
    """Put TOTAL among its appliances: its mains, or else their sum, where all of them were recorded."""
    if by_mains and home.mains:
        home.appliances[TOTAL] = home.mains
    elif plugs := list(home.appliances.values()):
        table = pd.concat([pd.Series(x.watts, recorded_steps(x)) for x in plugs], axis=1, join="inner")
        if len(table):
            home.appliances[TOTAL] = with_samples(
                plugs[0], table.index.to_numpy(), table.to_numpy().sum(axis=1)
            )
