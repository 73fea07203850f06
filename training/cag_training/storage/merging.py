"""What a run holds after a fit: the new results, and whatever of the earlier run must not be lost."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from cag_runtime.times import format_duration
from cag_training.fitted import Fitted
from cag_training.storage.run import Index

Ties = set[tuple[str, str]]  # Pairs of a follower and its parent.


def ties_of(fits: Mapping[str, Fitted]) -> Ties:
    """A follower's fit refers to its parent's, so the two are valid only if they were made together."""
    return {(name, x.appliance.parent) for name, x in fits.items() if x.appliance.parent}


def with_tied(names: Collection[str], ties: Ties) -> set[str]:
    """`names`, and every appliance that a chain of ties joins to one of them."""
    found = set(names)
    while more := {name for tie in ties if found.intersection(tie) for name in tie} - found:
        found |= more
    return found


def shared_options(index: Index) -> str:
    """The options that all the appliances of a run must share, since a model states them once."""
    return f"--period {format_duration(index.period_s)} --tz {index.tz} --recipe {index.settings['recipe']}"


def merged(old: Index, new: Index, staying: Collection[str]) -> Index:
    """The new fits, with the earlier ones of the appliances that are `staying` or whose new fit failed."""
    lasting = {*staying, *new.failures} - new.appliances.keys()
    kept = {name: file for name, file in old.appliances.items() if name in lasting}
    if not kept:
        return new
    files = kept | new.appliances
    unmended = {name: cause for name, cause in old.failures.items() if staying and name not in new.appliances}
    settings = {name: old.other_settings.get(name, old.settings) for name in kept}
    return replace(
        new,
        data=tuple(dict.fromkeys(old.data + new.data)),
        appliances={name: files[name] for name in [*old.appliances, *files] if name in files},
        failures=unmended | new.failures,
        origin=new.origin.added_to(old.origin) if new.origin else None,
        other_settings={name: own for name, own in settings.items() if own != new.settings},
    )
