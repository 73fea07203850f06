"""Export: a run becomes a manifest and a folder of checked ONNX graphs."""

import logging
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from cag_runtime.errors import CagError
from cag_runtime.model.manifest import FORMAT, Appliance, Manifest
from cag_runtime.model.schema import require, to_json
from cag_runtime.progress import progress
from cag_training.graphs import with_graphs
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

    appliances: dict[str, Appliance] = {}
    graphs: dict[str, bytes] = {}
    with progress("Exporting", len(source.appliances)) as advance:
        for name in source.appliances:
            appliances[name], own_graphs = with_graphs(name, source.load(name))
            graphs |= own_graphs
            advance(1)
    for name, appliance in appliances.items():
        if (following := appliance.following) and following.parent not in appliances:
            raise CagError(f"{name} follows {following.parent}, whose fit failed; run `cag-train fit` again")
        require(
            len(appliances) == 1 or "privacy" not in appliance.training,
            f"{source.path} holds a private fit beside others; fit with --epsilon into a new folder",
        )
        if appliance.training.get("collapsed"):
            log.warning("%s is not sound: its generators collapsed, and the manifest says so", name)
    index = source.index
    provenance = {"cag": version("cag-synth"), "settings": index.settings}
    if index.other_settings:
        provenance["other_settings"] = index.other_settings
    clock = any(appliance.training.get("clock") for appliance in appliances.values())
    text = to_json(
        Manifest(
            FORMAT,
            index.settings["recipe"],
            index.period_s,
            clock,
            index.tz,
            path.stem,
            provenance,
            appliances,
        )
    )
    publish(path, text, graphs)
    log.info("Exported %d appliances from %s to %s", len(appliances), source.path, path)
    return path
