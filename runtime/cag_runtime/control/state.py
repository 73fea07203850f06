"""What a stream's state holds of an appliance under control."""

from dataclasses import dataclass

import numpy as np

from cag_runtime.control.controlled import Backlog, ControlledLoad
from cag_runtime.control.signals import Signals, read_held, read_limit
from cag_runtime.homes.span import Span
from cag_runtime.loads import Load
from cag_runtime.model.schema import require
from cag_runtime.planning.plans import NEVER


@dataclass(frozen=True)
class ControlState:
    """Its signals and a `Backlog`, with a value per home."""

    held: tuple[bool, ...]
    limit_w: tuple[float | None, ...]
    lag: tuple[int, ...]
    owed: tuple[int, ...]
    last_w: tuple[float, ...]
    unmet: tuple[int, ...] | None = None  # States of format 2 have none.


def save(control: ControlledLoad) -> ControlState:
    lag, owed, unmet, last_w = (tuple(column.tolist()) for column in control.backlog)
    held, limit_w = (np.resize(x, len(lag)).tolist() for x in (control.signals.held, control.signals.limit_w))
    limits = tuple(None if watts == np.inf else watts for watts in limit_w)
    return ControlState(tuple(held), limits, lag, owed, last_w, unmet)


def restore(name: str, load: Load, span: Span, saved: ControlState) -> tuple[Signals, Backlog]:
    """`span` has the stream's profiles, from its next step."""
    counts = saved.lag, saved.owed, (0,) * span.n if saved.unmet is None else saved.unmet
    require(
        all(len(column) == span.n for column in (saved.held, saved.limit_w, saved.last_w, *counts))
        and all(0 <= min(column) <= max(column) <= NEVER for column in (saved.last_w, *counts))
        and max(saved.lag) <= load.own_steps(span).lo + 1,
        f"the state's control of {name} is damaged; give the state as it was saved",
    )
    signals = Signals(span)
    if any(saved.held):
        signals.held = read_held(name, load, saved.held, (span.n,))
    signals.limit_w = read_limit(name, [np.inf if x is None else x for x in saved.limit_w], (span.n,))
    return signals, Backlog._make([*map(np.array, counts), np.array(saved.last_w, np.float32)])
