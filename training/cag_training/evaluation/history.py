"""How a model was fitted and on what, as far as its manifest tells; and so what to try where it is off."""

import math
from dataclasses import fields

import numpy as np

from cag_runtime.model.appliances import Appliance, WholeHouse
from cag_runtime.model.manifest import Manifest
from cag_runtime.names import find_name
from cag_training.generators.settings import TrainingSettings
from cag_training.homes.effects import FEWEST_WEATHER_DAYS
from cag_training.measures import figure
from cag_training.recipes import Settings
from cag_training.recording import Dataset

# Data whose size and mean power are this near the manifest's is taken for the fit's own. A model of many
# homes leaves some out and blurs its figures, to hide each home.
SAME_WITHIN = {"hours": 0.05, "homes": 0.3}
OF_GENERATORS = ("training", "spread", "peak", "peaks", "roughness", "detector", "reach", "days", "homes")
OF_WEATHER = ("months", "cold", "hot", "weather")


class History:
    """One appliance of a model, and how the data that it is judged on stands to it."""

    def __init__(self, name: str, manifest: Manifest, file_format: int, homes: list[Dataset]) -> None:
        """`file_format` is that of the manifest's file, before loading brought it up to date."""
        self.name, self.manifest = name, manifest
        self.appliance = appliance = manifest.appliances[name]
        self.training = training = appliance.training
        self.privacy = training.get("privacy", {})  # Its epsilon and the rest of its guarantee, if any.
        # As format 1 did, so that the recording can be rebuilt from the model.
        of_format_1 = file_format == 1 and any(make.programs for make in appliance.makes)
        self.keeps_uses = of_format_1 or "keeps_uses" in training
        # The key of its `training` that says how much data it was fitted on.
        self.size = size = "hours" if isinstance(appliance, Appliance) else "homes"

        recordings = [home.appliances[name] for home in homes if name in home.appliances]
        means_w = [x.watts.mean(dtype=float) for x in recordings]
        means_w = [x for x in means_w if x > 0 or len(homes) == 1]  # The fit counts the homes that use it.
        self.hours = sum(x.hours for x in recordings)
        found = {size: len(means_w) if size == "homes" else self.hours, "mean_w": np.mean(means_w or 0)}
        self.same_data = (len(means_w) > 1 if size == "homes" else len(means_w) == 1) and all(
            math.isclose(found[key], training[key], rel_tol=SAME_WITHIN[size], abs_tol=0.01)
            for key in found.keys() & training
        )

    @property
    def settings(self) -> Settings:
        provenance = self.manifest.provenance
        stored = provenance.get("other_settings", {}).get(self.name, provenance.get("settings", {}))
        return Settings(**{x.name: stored[x.name] for x in fields(Settings) if x.name in stored})

    @property
    def faults(self) -> dict[str, str]:
        """What is wrong whatever the scores: calibrated scalers give even dead generators the right power."""
        faults, training = {}, self.training
        if training.get("collapsed"):
            faults["training"] = "Its generators collapsed in training."
        elif self.appliance.generators and training.get("epochs") == 0:
            faults["training"] = "Its generators were never trained."
        if self.keeps_uses:
            faults["format"] = "It is of format 1, so the recording can be rebuilt from its manifest."
        return faults

    def advice(self, measure: str, many: bool) -> str:
        """The likeliest cause comes first: other data, then the user's own options, then too little data."""
        training, size = self.training, self.size
        if measure not in self.faults and not self.same_data:
            fitted = f"{figure(training.get(size))} {size} at {figure(training.get('mean_w'))} W"
            return (
                f"It was fitted on other data: {fitted}. Give that, or fit on this{' with --homes' * many}."
            )
        if self.keeps_uses:
            return "Fit it again with this release, which keeps no recorded use, before you share it."
        if measure == "members":
            can_be_private = isinstance(self.appliance, WholeHouse)
            way_out = "with a small --epsilon" if can_be_private else "without this appliance"
            return f"Fit on more {'homes' if many else 'days'}, or {way_out}, before you share the model."
        if suspects := self._suspect_options(measure):
            return f"Fit without {' and '.join(suspects)}."
        if measure == "training":
            return "Fit with another --seed."
        if measure in ("clock", "persistence", *OF_WEATHER) and not self.manifest.clock:
            return "Fit on data with timestamps, for a day or more."
        if measure in OF_WEATHER and not self.appliance.climate:
            return "Give fit and evaluate the temperature outdoors, with --weather."
        if measure in OF_WEATHER and len(self.appliance.months) < 12:
            return "Fit on a whole year: in less, a season looks like a change of habits."
        if many:
            return f"Fit on more homes{', or with a larger --epsilon' if self.privacy else ''}, if you can."
        if self.hours / 24 < FEWEST_WEATHER_DAYS:
            return f"Fit on more data than these {figure(self.hours / 24)} days."
        return "No option is known to mend this; see in --report whether it matters to you."

    def _suspect_options(self, measure: str) -> list[str]:
        """The options of the fit that can put this measure off."""
        settings = self.settings
        few_epochs = settings.epochs is not None and settings.epochs < TrainingSettings().epochs
        given = {
            f"--recipe {settings.recipe}": settings.recipe != "default",
            f"--continuous {self.name}": find_name(self.name, settings.continuous),
            f"--intermittent {self.name}": find_name(self.name, settings.intermittent),
            "--no-clusters": not settings.clusters,
            "--segment-length": settings.segment_length is not None,
            f"--epochs {settings.epochs}": few_epochs and measure in OF_GENERATORS,
        }
        return [option for option, suspect in given.items() if suspect]
