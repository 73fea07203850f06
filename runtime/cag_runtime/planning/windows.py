"""Planning by the paper: windows of one length, each of a cluster drawn by weight."""

import numpy as np

from cag_runtime.arrays import Ints, Keys
from cag_runtime.draws import Choices, derive, uniforms
from cag_runtime.homes.home import Home
from cag_runtime.homes.span import Span
from cag_runtime.model.generators import Cluster
from cag_runtime.model.programs import Program, one_path
from cag_runtime.model.schedules import Windows
from cag_runtime.planning.plans import PlannedUses


def window_programs(windows: Windows, clusters: tuple[Cluster, ...]) -> tuple[Program, ...]:
    """Program k is one segment of cluster k."""
    length = np.array([float(windows.length)])
    return tuple(one_path(length, np.array([k]), length[None]) for k in range(len(clusters)))


class WindowPlanner:
    def __init__(self, windows: Windows, clusters: tuple[Cluster, ...]) -> None:
        self._windows = windows
        self._clusters = Choices(np.array([cluster.weight for cluster in clusters]))

    def plan(self, span: Span, keys: Keys, schedule: Ints, home: Home) -> PlannedUses:
        length, spacing = self._windows.length, self._windows.spacing
        places = np.arange(span.lo // spacing, (span.hi - 1) // spacing + 1)
        keys = derive(keys[:, None], places).ravel()
        which, where, *_ = uniforms(keys)
        start = np.tile(places * spacing, span.n) + (where * (spacing - length + 1)).astype(np.int64)
        cluster = self._clusters.draw(np.zeros_like(start), which)
        profile = np.repeat(np.arange(span.n), len(places))
        uses = PlannedUses(profile, start, np.full_like(start, length), start + length, cluster, keys, keys)
        return uses.within(span)
