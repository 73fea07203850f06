"""What the appliances of one recording share: their busy days, and who follows whom."""

from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from cag_runtime.arrays import Ints
from cag_runtime.model.manifest import Companions
from cag_training.homes.diary import LEAST_COVERAGE, Diary
from cag_training.homes.overlaps import borders_of, overlaps
from cag_training.recording import Recording
from cag_training.scheduling.days import SATURDAY
from cag_training.uses.finding import Usage
from cag_training.uses.mending import UNKNOWN, Use

FEWEST_SHARED_DAYS = 7
ATTENUATION = 0.85  # The correlation between a day's energy and the draw behind its kind.
FEWEST_LED_USES = 5
LEAST_CORRELATION = 0.4  # Between being in use, for one appliance to follow another,
LEAST_CONTAINED = 0.7  # and the share of the follower's time in use that lies within the other's.


def _active(usage: Usage) -> Ints:
    return borders_of([use.parts[0] for use in usage.found])


def shared_days(recordings: dict[str, Recording]) -> dict[str, dict[str, float]]:
    """Per appliance: its weights on the home's daily draws, such that busy days go together as they did."""
    scores = {}
    for name, recording in recordings.items():
        diary = Diary.of(recording)
        good = diary.coverage >= LEAST_COVERAGE * diary.coverage.max()
        score = ndtri((rankdata(diary.daily_w[good]) - 0.5) / good.sum())
        weekend = (diary.weekdays[good] >= SATURDAY).astype(int)  # The calendar explains that part.
        score -= (np.bincount(weekend, score) / np.bincount(weekend).clip(1))[weekend]
        scores[name] = diary.days[good], score
    names = sorted(scores)
    table = np.eye(len(names))
    for i, j in combinations(range(len(names)), 2):
        (days_a, a), (days_b, b) = scores[names[i]], scores[names[j]]
        both, in_a, in_b = np.intersect1d(days_a, days_b, return_indices=True)
        if len(both) >= FEWEST_SHARED_DAYS and min(a[in_a].std(), b[in_b].std()) > 1e-6:
            r = np.clip(np.corrcoef(a[in_a], b[in_b])[0, 1], -0.999, 0.999)
            # Nothing is kept of a correlation within two standard errors of none.
            belief = max(0, 1 - (4 / max(np.arctanh(r) ** 2 * (len(both) - 3), 1e-9)) ** 2)
            table[i, j] = table[j, i] = np.clip(r * belief / ATTENUATION**2, -0.98, 0.98)
    values, vectors = np.linalg.eigh(table)
    roots = (vectors * np.sqrt(values.clip(1e-3))) @ vectors.T
    roots[np.abs(roots) < 0.03] = 0
    roots /= np.linalg.norm(roots, axis=1, keepdims=True)
    return {
        a: {b: round(w, 5) for b, w in zip(names, row.tolist(), strict=True) if w}
        for a, row in zip(names, roots, strict=True)
    }


def find_parents(recordings: dict[str, Recording], usages: dict[str, Usage]) -> dict[str, str]:
    """The parent of each appliance that is mostly in use when a busier one is."""
    habits = [name for name, u in usages.items() if u.rhythm == "habit" and len(u.uses) >= FEWEST_LED_USES]
    links = []
    for child, parent in permutations(habits, 2):
        seen_child, seen_parent = (borders_of(recordings[name].stretches) for name in (child, parent))
        total = overlaps(seen_child, seen_parent).sum()
        if total < 0.75 * max(recordings[child].steps, recordings[parent].steps):
            continue
        of_child, of_parent = _active(usages[child]), _active(usages[parent])
        c, p = overlaps(of_child, seen_parent).sum() / total, overlaps(of_parent, seen_child).sum() / total
        both = overlaps(of_child, of_parent).sum() / total
        correlation = (both - c * p) / max(np.sqrt(c * (1 - c) * p * (1 - p)), 1e-9)
        if p >= 0.95 * c and correlation >= LEAST_CORRELATION and both >= LEAST_CONTAINED * c:
            links.append((p, correlation, child, parent))
    parents: dict[str, str] = {}
    for _, _, child, parent in sorted(links, reverse=True):  # The busiest leads, and follows nobody.
        if child not in parents and parent not in parents and child not in parents.values():
            parents[child] = parent
    return parents


@dataclass(frozen=True)
class Role:
    """One appliance's part in its home."""

    usage: (
        Usage  # Its `found` are only those that no parent brings on; its `uses` end with those that one does.
    )
    shared: dict[str, float]
    companions: Companions | None = None

    @property
    def led(self) -> int:
        return len(np.unique(self.companions.uses)) if self.companions else 0


def follow(recording: Recording, usage: Usage, name: str, parent: Usage) -> tuple[Usage, Companions]:
    """Split an appliance's uses into its own, and the companions of each of its parent's."""
    parts = borders_of([part for use in parent.uses for part in use.parts])
    owner = np.repeat(np.arange(len(parent.uses)), [len(use.parts) for use in parent.uses])
    before = np.array(
        [sum(len(p.watts) for p in use.parts[:i]) for use in parent.uses for i in range(len(use.parts))]
    )
    inside = overlaps(_active(usage), _active(parent)) * 2 >= [use.length for use in usage.found]
    own = [use for use, led in zip(usage.found, inside, strict=True) if not led]
    own = [replace(use, gap=UNKNOWN, followed=False) for use in own]
    led_uses: list[Use] = []
    brought: list[list[tuple[int, int]]] = [[] for _ in parent.uses]
    for use in (use for use, led in zip(usage.found, inside, strict=True) if led):
        overlap = np.minimum(parts[:, 1], use.start + use.length) - np.maximum(parts[:, 0], use.start)
        if overlap.max() > 0:
            for part in np.flatnonzero(overlap == overlap.max()):
                offset = before[part] + max(use.start - parts[part, 0], 0)
                brought[owner[part]].append((len(own) + len(led_uses), offset))
            led_uses.append(use)
    # A use of the parent that the follower's plug missed borrows from one of about its length.
    lengths = np.array([use.length for use in parent.uses])
    seen = np.bincount(owner, overlaps(parts, borders_of(recording.stretches))) * 2 >= lengths
    for missed in np.flatnonzero(~seen):
        if not brought[missed]:
            brought[missed] = brought[np.flatnonzero(seen)[np.abs(lengths[seen] - lengths[missed]).argmin()]]
    rows = np.array([(i, *entry) for i, entries in enumerate(brought) for entry in entries], np.int64)
    return replace(usage, uses=own + led_uses, found=own), Companions(name, *rows.T)


def assign_roles(recordings: dict[str, Recording], usages: dict[str, Usage]) -> dict[str, Role]:
    shared = shared_days({name: r for name, r in recordings.items() if usages[name].clock})
    roles = {name: Role(usage, shared.get(name, {name: 1.0})) for name, usage in usages.items()}
    for child, parent in find_parents(recordings, usages).items():
        usage, companions = follow(recordings[child], usages[child], parent, usages[parent])
        roles[child] = Role(usage, roles[child].shared, companions)
    return roles
