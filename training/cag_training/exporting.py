"""Export: a run becomes a manifest and a folder of checked ONNX graphs."""

import logging
from dataclasses import replace
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from cag_runtime.errors import require
from cag_runtime.model.schema import to_json
from cag_runtime.progress import progress
from cag_training.graphs import as_model
from cag_training.storage.publishing import check_target, publish
from cag_training.storage.run import Run

log = logging.getLogger(__name__)


def export(run: str | PathLike[str] | None = None, manifest: str | PathLike[str] | None = None) -> Path:
    """Write `run` (by default the latest in runs/) to `manifest` (by default artifacts/<run>.json)."""
    source = Run.latest() if run is None else Run.open(run)
    path = Path("artifacts", f"{source.path.resolve().name}.json") if manifest is None else Path(manifest)
    require(source.appliances, f"the fit of {source.path} did not finish; run the same `cag-train fit` again")
    check_target(path)
    for name, cause in source.index.failures.items():
        outcome = "has its earlier fit" if name in source.appliances else "is left out"
        log.warning("%s %s, as its last fit failed: %s", name, outcome, cause)

    index, fits = source.index, {name: source.load(name) for name in source.appliances}
    for name, fitted in fits.items():
        require(
            len(fits) == 1 or "privacy" not in fitted.appliance.training,
            f"{source.path} holds a private fit beside others; fit with --epsilon into a new folder",
        )
        if fitted.appliance.training.get("collapsed"):
            log.warning("%s is not sound: its generators collapsed, and the manifest says so", name)
        if fitted.appliance.training.get("keeps_uses"):
            log.warning("%s keeps every recorded use (format 1); fit it again before you share it", name)
    with progress("Exporting", len(fits)) as advance:
        model = as_model(fits, index.period_s, index.tz, advance)
    provenance = {"cag": version("cag-synth"), "settings": index.settings}
    if index.other_settings:
        provenance["other_settings"] = index.other_settings
    named = replace(model.manifest, recipe=index.settings["recipe"], folder=path.stem, provenance=provenance)
    publish(path, to_json(named), model.graphs)
    log.info("Exported %d appliances from %s to %s", len(fits), source.path, path)
    return path
