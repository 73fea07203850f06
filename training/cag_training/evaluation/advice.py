"""What to try about a measure that is off. It depends on how the appliance was fitted, and on what."""

import math
from dataclasses import dataclass, fields

from cag_runtime.model.manifest import Appliance, Manifest
from cag_runtime.names import find_name
from cag_training.evaluation.verdicts import figure
from cag_training.generators.settings import TrainingSettings
from cag_training.homes.diary import FEWEST_MONTHS
from cag_training.recipes import Settings
from cag_training.recording import Recording

SAME_WITHIN = 0.05  # Data whose hours and mean power are this near the fit's is taken for the fit's own.
ENOUGH_DAYS = 56  # Beyond this, more days seldom mend a measure.
OF_GENERATORS = ("training", "spread", "peak", "roughness", "detector", "reach")
OF_SEASONS = ("months", "cold", "persistence")

FIT_AGAIN = "Fit it again with this release, which keeps no recorded use, before you share it."
NO_OPTION = (
    "No option is known to mend this, and more --epochs will not; see in --report whether it matters to you."
)
FOR_TOTAL = (
    "Mend any appliance that is off first. If none is, they go together in ways that the model has not "
    "learned; where only the total matters, fit the mains alone."
)


def settings_of(name: str, manifest: Manifest) -> Settings:
    """The choices with which an appliance was fitted."""
    provenance = manifest.provenance
    stored = provenance.get("other_settings", {}).get(name, provenance.get("settings", {}))
    return Settings(**{field.name: stored[field.name] for field in fields(Settings) if field.name in stored})


@dataclass(frozen=True)
class History:
    """How an appliance was fitted, beside the recording that it is judged on."""

    name: str
    manifest: Manifest
    recording: Recording
    format: int  # That of the manifest's file.

    @property
    def appliance(self) -> Appliance:
        return self.manifest.appliances[self.name]

    @property
    def settings(self) -> Settings:
        return settings_of(self.name, self.manifest)

    @property
    def keeps_uses(self) -> bool:
        return self.format == 1 and bool(self.appliance.programs)

    @property
    def same_data(self) -> bool:
        """Whether the recording is the one that was fitted, as far as the manifest tells."""
        found = {"hours": self.recording.hours, "mean_w": float(self.recording.watts.mean(dtype=float))}
        return all(
            math.isclose(value, self.appliance.training.get(key, value), rel_tol=SAME_WITHIN, abs_tol=0.01)
            for key, value in found.items()
        )

    @property
    def faults(self) -> dict[str, str]:
        """What is wrong whatever the scores: calibrated scalers give even dead generators the right power."""
        faults = {}
        if self.appliance.training.get("collapsed"):
            faults["training"] = "Its generators collapsed in training."
        elif self.appliance.generators and self.appliance.training.get("epochs") == 0:
            faults["training"] = "Its generators were never trained."
        if self.keeps_uses:
            faults["format"] = "It is of format 1, so the recording can be rebuilt from its manifest."
        return faults

    def advice(self, measure: str) -> str:
        """The likeliest cause comes first: other data, then the user's own options, then too little data."""
        if measure not in ("training", "format") and not self.same_data:
            hours, mean_w = (figure(self.appliance.training.get(key)) for key in ("hours", "mean_w"))
            return (
                f"It was fitted on other data: {hours} hours at {mean_w} W. Give that data, or fit on this."
            )
        if self.keeps_uses:
            return FIT_AGAIN
        return self._about_options(measure) or self._about_data(measure)

    def _about_options(self, measure: str) -> str | None:
        settings = self.settings
        if measure == "training" and settings.epochs == 0:
            return "Fit without --epochs 0."
        if settings.recipe != "default":
            return (
                f"Fit without --recipe {settings.recipe}: only the default recipe learns uses and routines."
            )
        if measure in ("clock", *OF_SEASONS) and not self.manifest.clock:
            return "Fit on data with timestamps, for a day or more."
        if measure == "clock" and self.recording.tz != self.manifest.tz:
            return f"It was fitted in the zone {self.manifest.tz}. Give the same --tz to fit and to evaluate."
        if measure in ("months", "cold") and not self.appliance.climate:
            return "Give fit and evaluate the temperature outdoors, with --weather."
        for route in ("continuous", "intermittent"):
            if find_name(self.name, getattr(settings, route)):
                return f"Fit without --{route} {self.name}."
        few_epochs = settings.epochs is not None and settings.epochs < TrainingSettings().epochs
        given = {
            "--no-clusters": not settings.clusters,
            "--segment-length": settings.segment_length is not None,
            "--epochs": few_epochs and measure in OF_GENERATORS,
        }
        suspects = [option for option, suspect in given.items() if suspect]
        return f"Fit without {' and '.join(suspects)}." if suspects and measure != "members" else None

    def _about_data(self, measure: str) -> str:
        days = self.recording.hours / 24
        if measure == "training":
            return "Fit with another --seed."
        if measure == "members":
            return (
                "Fit on more days, or leave this appliance out with --appliance, before you share the model."
            )
        if measure in OF_SEASONS and len(self.appliance.months) < FEWEST_MONTHS:
            return f"Fit on {FEWEST_MONTHS} months or more: in fewer, a season looks like a change of habits."
        if days < ENOUGH_DAYS:
            return f"Fit on more days than these {figure(days)}."
        return NO_OPTION
