"""What a run holds after a fit: the new results, and whatever of the earlier run must not be lost."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from cag_runtime.model.schema import require
from cag_runtime.names import UNMETERED
from cag_runtime.times import format_duration
from cag_training.fitted import Fitted
from cag_training.storage.run import Index

Ties = set[tuple[str, str]]  # Pairs of a follower and its parent.


def ties_of(fits: Mapping[str, Fitted]) -> Ties:
    """A follower's fit refers to its parent's, so the two are valid only if they were made together."""
    return {(name, x.appliance.following.parent) for name, x in fits.items() if x.appliance.following}


def shared_options(index: Index) -> str:
    """The options that all the appliances of a run must share, since a model states them once."""
    return f"--period {format_duration(index.period_s)} --tz {index.tz} --recipe {index.settings['recipe']}"


@dataclass(frozen=True)
class Merge:
    """A fit into a folder that holds a run. `planned` lists a file for each appliance that was read."""

    earlier: Index
    planned: Index
    earlier_ties: Ties
    staying: Collection[str]  # The earlier appliances that the fit does not cover, and that stay.
    may_mix: bool  # Whether earlier fits and new ones may make up one model.

    def __post_init__(self) -> None:
        require(
            not self.staying or shared_options(self.earlier) == shared_options(self.planned),
            f"the run's other appliances were fitted with `{shared_options(self.earlier)}`; "
            "give the same, or another --out",
        )

    def with_relatives(self, names: Collection[str], new_ties: Ties) -> list[str]:
        """`names`, the parents that their new fits need, and the followers that these would leave stale."""
        wanted = {*names, *(parent for _, parent in new_ties)}
        for follower, parent in sorted(self.earlier_ties):
            changes = parent in wanted and self.planned.appliances[parent] != self.earlier.appliances.get(
                parent
            )
            if changes and follower in self.staying:
                tie = "still holds" if follower == UNMETERED else "follows"
                require(
                    follower in self.planned.appliances,
                    f"{follower} {tie} {parent} in this run, so they are fitted together; "
                    "give data that holds the whole home, or another --out",
                )
                wanted.add(follower)
        return [name for name in self.planned.appliances if name in wanted]

    def result(self, fits: Mapping[str, Fitted], failures: Mapping[str, str]) -> Index | None:
        """The run's next index, or None if the run is best left as it is."""
        old, new = self.earlier, self.planned
        held = _with_tied(failures, self.earlier_ties | ties_of(fits))
        taken = {name: new.appliances[name] for name in fits if name not in held}
        rescued = held & old.appliances.keys()  # These keep their earlier fits.
        if not taken or (rescued and not (self.may_mix and shared_options(old) == shared_options(new))):
            return None

        lasting = {*self.staying, *rescued} - taken.keys()
        kept = {name: file for name, file in old.appliances.items() if name in lasting}
        files = kept | taken
        order = [*old.appliances, *new.appliances] if self.staying else [*new.appliances, *old.appliances]
        waiting = [name for name in fits if name in held and kept.get(name) != new.appliances[name]]
        causes = {name: cause for name, cause in old.failures.items() if self.staying and name not in fits}
        causes |= dict.fromkeys(waiting, "it is tied to an appliance whose fit failed") | dict(failures)
        settings = {name: old.other_settings.get(name, old.settings) for name in kept}
        return replace(
            new,
            data=tuple(dict.fromkeys(old.data + new.data)) if kept else new.data,
            appliances={name: files[name] for name in order if name in files},
            failures=causes,
            origin=new.origin.added_to(old.origin) if kept and new.origin else new.origin,
            other_settings={name: own for name, own in settings.items() if own != new.settings},
        )


def _with_tied(names: Collection[str], ties: Ties) -> set[str]:
    """`names`, and every appliance that a chain of ties joins to one of them."""
    found = set(names)
    while more := {name for tie in ties if found.intersection(tie) for name in tie} - found:
        found |= more
    return found
