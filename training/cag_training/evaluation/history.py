"""How a model was fitted and on what, as far as its manifest tells; and so what to try where it is off."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from cag_runtime.model.manifest import Appliance, Manifest
from cag_runtime.names import find_name
from cag_training.evaluation.verdicts import figure
from cag_training.generators.settings import TrainingSettings
from cag_training.recipes import Settings
from cag_training.recording import Dataset, Recording

# Data whose size and mean power are this near the manifest's is taken for the fit's own. A model of many
# homes leaves some out and blurs its figures, to hide each home.
SAME_HOME_WITHIN, SAME_HOMES_WITHIN = 0.05, 0.3
ENOUGH_DAYS = 56  # Beyond this, more days seldom mend a measure.
OF_GENERATORS = ("training", "spread", "peak", "peaks", "roughness", "detector", "reach", "days", "homes")
OF_WEATHER = ("months", "cold", "hot", "weather")

FIT_AGAIN = "Fit it again with this release, which keeps no recorded use, before you share it."
NO_OPTION = (
    "No option is known to mend this, and more --epochs will not; see in --report whether it matters to you."
)
FOR_TOTAL = (
    "Mend any appliance that is off first. If none is, they go together in ways that the model has not "
    "learned; where only the total matters, fit the mains alone."
)


@dataclass(frozen=True)
class History:
    """One appliance of a model, and the size of the data that it is judged on."""

    name: str
    manifest: Manifest
    file_format: int  # That of the manifest's file, before loading brought it up to date.
    data: dict[str, float]  # Homes, hours and mean_w, as in `Appliance.training`; empty if the data lacks it.
    data_tz: str
    data_period_s: float

    @classmethod
    def of(
        cls, name: str, manifest: Manifest, file_format: int, homes: list[Dataset], grid: Recording
    ) -> "History":
        recordings = [home.appliances[name] for home in homes if name in home.appliances]
        means_w = np.array([recording.watts.mean(dtype=float) for recording in recordings])
        if len(homes) > 1:  # The fit counts the homes in which it is ever on.
            means_w = means_w[means_w > 0]
        hours = sum(recording.hours for recording in recordings)
        data = {"homes": len(means_w), "hours": hours, "mean_w": means_w.mean()} if len(means_w) else {}
        return cls(name, manifest, file_format, data, grid.tz, grid.period_s)

    @property
    def appliance(self) -> Appliance:
        return self.manifest.appliances[self.name]

    @property
    def settings(self) -> Settings:
        provenance = self.manifest.provenance
        stored = provenance.get("other_settings", {}).get(self.name, provenance.get("settings", {}))
        return Settings(
            **{field.name: stored[field.name] for field in fields(Settings) if field.name in stored}
        )

    @property
    def of_many_homes(self) -> bool:
        return bool(self.appliance.house or self.appliance.population)

    @property
    def privacy(self) -> dict[str, Any]:
        """Its epsilon and the rest of its guarantee; empty if it has none."""
        return dict(self.appliance.training.get("privacy", {}))

    @property
    def keeps_uses(self) -> bool:
        return self.file_format == 1 and bool(self.appliance.programs)

    @property
    def same_data(self) -> bool:
        """Whether the data is the one that was fitted."""
        size, within = ("homes", SAME_HOMES_WITHIN) if self.of_many_homes else ("hours", SAME_HOME_WITHIN)
        if not self.data or (self.data["homes"] > 1 and not self.of_many_homes):
            return False
        pairs = (
            (self.data[key], self.appliance.training.get(key, self.data[key])) for key in (size, "mean_w")
        )
        return all(math.isclose(found, fitted, rel_tol=within, abs_tol=0.01) for found, fitted in pairs)

    @property
    def against_refit(self) -> str | None:
        """Why a refit would be another kind of model, whose scores say nothing of this one."""
        if self.keeps_uses:
            return "this release no longer fits models like this one, of format 1"
        if self.data_period_s != self.manifest.period_s and not self.of_many_homes:
            return "the data is read at another period than the model's"
        return None if self.same_data else "this is not the data that was fitted"

    @property
    def faults(self) -> dict[str, str]:
        """What is wrong whatever the scores: calibrated scalers give even dead generators the right power."""
        faults, training = {}, self.appliance.training
        if training.get("collapsed"):
            faults["training"] = "Its generators collapsed in training."
        elif self.appliance.generators and training.get("epochs") == 0:
            faults["training"] = "Its generators were never trained."
        if self.keeps_uses:
            faults["format"] = "It is of format 1, so the recording can be rebuilt from its manifest."
        return faults

    def advice(self, measure: str, many: bool) -> str:
        """The likeliest cause comes first: other data, then the user's own options, then too little data."""
        training = self.appliance.training
        if measure not in self.faults and not self.same_data:
            if many and not self.of_many_homes:
                return "It is a model of one home. Fit on these homes, with --homes."
            size = "homes" if self.of_many_homes else "hours"
            fitted = f"{figure(training.get(size))} {size} at {figure(training.get('mean_w'))} W"
            return f"It was fitted on other data: {fitted}. Give that data, or fit on this."
        if self.keeps_uses:
            return FIT_AGAIN
        if measure == "members":
            way_out = "with a small --epsilon" if self.appliance.house else "without this appliance"
            return f"Fit on more {'homes' if many else 'days'}, or {way_out}, before you share the model."
        return self._about_options(measure) or self._about_data(measure)

    def _about_options(self, measure: str) -> str | None:
        settings = self.settings
        if measure == "training" and settings.epochs == 0:
            return "Fit without --epochs 0."
        if settings.recipe != "default":
            return f"Fit without --recipe {settings.recipe}: only the default one learns uses and routines."
        if measure in ("clock", "persistence", *OF_WEATHER) and not self.manifest.clock:
            return "Fit on data with timestamps, for a day or more."
        if measure == "clock" and self.data_tz != self.manifest.tz:
            return f"It was fitted in the zone {self.manifest.tz}. Give the same --tz to fit and to evaluate."
        if measure in OF_WEATHER and not self.appliance.climate:
            return "Give fit and evaluate the temperature outdoors, with --weather."
        few_epochs = settings.epochs is not None and settings.epochs < TrainingSettings().epochs
        given = {
            f"--continuous {self.name}": find_name(self.name, settings.continuous),
            f"--intermittent {self.name}": find_name(self.name, settings.intermittent),
            "--no-clusters": not settings.clusters,
            "--segment-length": settings.segment_length is not None,
            "--epochs": few_epochs and measure in OF_GENERATORS,
        }
        suspects = [option for option, suspect in given.items() if suspect]
        return f"Fit without {' and '.join(suspects)}." if suspects else None

    def _about_data(self, measure: str) -> str:
        days = self.data["hours"] / 24 if self.data else 0
        if measure == "training":
            return "Fit with another --seed."
        if self.privacy:
            return "Its privacy costs accuracy. More homes, or a larger --epsilon, mean less noise."
        if measure in OF_WEATHER and len(self.appliance.months) < 12:
            return "Fit on a whole year: in less, a season looks like a change of habits."
        if days < ENOUGH_DAYS:
            return f"Fit on more days than these {figure(days)}."
        return "Fit on more homes, if you have them." if self.of_many_homes else NO_OPTION
