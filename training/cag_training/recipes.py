"""The recipes: named settings of the one pipeline."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from cag_runtime.errors import require
from cag_runtime.model.schema import to_plain
from cag_runtime.names import find_name, match_name
from cag_runtime.request import whole_number
from cag_training.default_method import EdgeMethod
from cag_training.keywords import Names
from cag_training.paper.branches import Branch
from cag_training.paper.hybrid import HybridBranch
from cag_training.paper.method import WindowMethod
from cag_training.recording import Recording
from cag_training.uses.routing import Route, Routing

# A method holds the settings of its stages, which a run stores. It has a `router`, and four functions:
# `tuned` lays a user's options over it, `cluster` runs the stages up to clustering for `inspect`, `survey`
# finds each appliance's role in its home, and `learn` fits one appliance in that role.
Method = EdgeMethod | WindowMethod

RECIPES: dict[str, Method] = {
    "default": EdgeMethod(),
    "paper": WindowMethod(),
    "paper-conv": WindowMethod(intermittent=Branch("ConvGenerator")),
    "paper-hybrid": WindowMethod(continuous=HybridBranch()),
    "cnn-gan": WindowMethod.baseline("TransposedGenerator"),
    "lstm-gan": WindowMethod.baseline("LstmGenerator"),
    "rnn-gan": WindowMethod.baseline("RnnGenerator"),
    "wavegan": WindowMethod.baseline("WaveGenerator"),
}


@dataclass(frozen=True)
class Settings:
    """A user's choices. With the data, they decide the model."""

    recipe: str = "default"
    seed: int = 0
    epochs: int | None = None
    segment_length: int | None = None
    clusters: bool = True
    continuous: Names = ()  # Appliances whose route is overruled. Kept as a tuple.
    intermittent: Names = ()

    def __post_init__(self) -> None:
        require(self.recipe in RECIPES, f"unknown recipe {self.recipe!r}; choose from {', '.join(RECIPES)}")
        for name, least, most in (("seed", 0, 2**32 - 1), ("epochs", 0, 10**7), ("segment_length", 4, 2**16)):
            if (value := getattr(self, name)) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(value, name.replace("_", " "), least, most))
        for route in ("continuous", "intermittent"):
            names = getattr(self, route)
            object.__setattr__(self, route, (names,) if isinstance(names, str) else tuple(names))

    @property
    def method(self) -> Method:
        return RECIPES[self.recipe].tuned(self.epochs, self.segment_length, self.clusters)

    def route(self, recordings: dict[str, Recording]) -> dict[str, Routing]:
        overruled: dict[str, Route] = {match_name(name, recordings): "continuous" for name in self.continuous}
        for name in (match_name(name, recordings) for name in self.intermittent):
            require(overruled.get(name) != "continuous", f"{name} cannot be both continuous and intermittent")
            overruled[name] = "intermittent"
        routings = {name: self.method.router(recording) for name, recording in recordings.items()}
        return {name: replace(r, route=overruled.get(name, r.route)) for name, r in routings.items()}

    def among(self, names: Collection[str]) -> "Settings":
        """Without the overruled routes of appliances other than these."""
        continuous = [name for name in self.continuous if find_name(name, names)]
        intermittent = [name for name in self.intermittent if find_name(name, names)]
        return replace(self, continuous=continuous, intermittent=intermittent)

    def resolved(self) -> dict[str, Any]:
        """Plain data: these choices, and every setting of the recipe that they come to."""
        plain: dict[str, Any] = to_plain(vars(self) | {"method": self.method})
        return plain
