"""Learn appliance power from recordings, export it for `cag_runtime`, and judge the result."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cag_training.evaluation.evaluating import evaluate
    from cag_training.exporting import export
    from cag_training.fitting import fit
    from cag_training.inspecting import inspect

__all__ = ["evaluate", "export", "fit", "inspect"]
_MODULES = dict(zip(__all__, ["evaluation.evaluating", "exporting", "fitting", "inspecting"], strict=True))


def _on_first_use(name: str) -> Any:
    """So that `cag-train` starts without torch, and can say how to install it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


if not TYPE_CHECKING:  # A type checker would take any misspelt name for an attribute.
    __getattr__ = _on_first_use
