"""A run's folder: `run.json`, and an HDF5 file per appliance with its tables, losses and weights."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from cag_runtime.errors import CagError, require
from cag_runtime.files import replacing
from cag_runtime.migration import migrate_manifest
from cag_runtime.model.appliances import Learned
from cag_runtime.model.manifest import FORMAT
from cag_runtime.model.schema import check_format, from_plain, to_json, to_plain
from cag_training.fitted import Fitted
from cag_training.generators.networks.burst import Burst
from cag_training.generators.networks.flow import Flow
from cag_training.generators.networks.standby import StandbyNetwork
from cag_training.graphs import file_stem
from cag_training.houses.network import HouseDay
from cag_training.paper.generators import GENERATORS
from cag_training.storage.origins import Origin

INDEX = "run.json"
STORED = re.compile(r"\w+-[0-9a-f]{16}\.h5", re.ASCII)
# Every generator that a run may hold, by the name that it is stored under.
NETWORKS = GENERATORS | {kind.__name__: kind for kind in (Burst, Flow, StandbyNetwork, HouseDay)}
NETWORKS["Standby"] = StandbyNetwork  # As released runs name it.


@dataclass(frozen=True)
class Index:
    format: int  # That of the release's manifests. Earlier ones only lack some of these keys.
    settings: dict[str, Any]
    period_s: float
    tz: str
    data: tuple[str, ...]  # The names of the files, without their folders.
    appliances: dict[str, str]  # Each one's file. Empty until the first fit ends.
    failures: dict[str, str]  # Why an appliance's last fit failed. If it has a file, that is an earlier fit.
    origin: Origin | None = None
    # The settings of those appliances that an earlier fit made with other settings than the above.
    other_settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require(all(map(STORED.fullmatch, self.appliances.values())), "it names a file that is not a run's")


@dataclass(frozen=True)
class Run:
    path: Path
    index: Index

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def appliances(self) -> list[str]:
        return list(self.index.appliances)

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Run":
        file = Path(path) / INDEX
        if not file.is_file() or file.is_symlink():
            raise CagError(f"{Path(path)} is not a run, as it has no {INDEX}; `cag-train fit` makes one")
        try:
            plain = json.loads(file.read_bytes())
            check_format(plain, FORMAT)
            return cls(Path(path), from_plain(Index, plain))
        except ValueError as error:
            raise CagError(f"{file} cannot be read: {error}") from None

    @classmethod
    def latest(cls, folder: Path = Path("runs")) -> "Run":
        found = sorted(folder.glob(f"*/{INDEX}"), key=lambda file: file.stat().st_mtime_ns)
        require(found, f"there is no run in {folder}/; name one, or make one with `cag-train fit`")
        return cls.open(found[-1].parent)

    def save(self) -> None:
        with replacing(self.path / INDEX) as scratch:
            scratch.write_text(to_json(self.index), encoding="utf-8")

    def remove_unlisted(self, names: Iterable[str]) -> None:
        """Remove the fits of these appliances that the index does not list."""
        for name in names:
            for file in self.path.glob(f"{file_stem(name, '')}*.h5"):
                if STORED.fullmatch(file.name) and file.name not in self.index.appliances.values():
                    file.unlink()

    def load(self, name: str) -> Fitted:
        return load_fitted(self.path / self.index.appliances[name])

    def sound_fits(self) -> dict[str, Fitted]:
        fits = {name: sound_fit(self.path / file) for name, file in self.index.appliances.items()}
        return {name: fitted for name, fitted in fits.items() if fitted}


def sound_fit(path: Path) -> Fitted | None:
    """None if the file is missing or damaged."""
    try:
        return load_fitted(path)
    except CagError:
        return None


def save_fitted(fitted: Fitted, path: Path) -> None:
    with h5py.File.in_memory() as store:  # A full disk then fails in Python, where it is a plain OSError.
        networks = [{"kind": type(n).__name__, "arguments": n.arguments} for n in fitted.networks]
        # The appliance is laid out as in a manifest of this format. Files of format 1 may lack the key.
        text = json.dumps({"format": FORMAT, "appliance": to_plain(fitted.appliance), "networks": networks})
        store["description"] = np.frombuffer(text.encode(), np.uint8)
        for name, curve in fitted.losses.items():
            store[f"losses/{name}"] = np.array(curve, np.float32)
        for number, network in enumerate(fitted.networks):
            for name, weights in network.state_dict().items():
                store[f"weights/{number}/{name}"] = weights.numpy()
        store.flush()
        image = store.id.get_file_image()
    with replacing(path) as scratch:
        scratch.write_bytes(image)


def _arrays(path: Path) -> dict[str, Any]:
    """Every dataset that lies in the file itself. Visiting follows no link to another file."""
    arrays = {}

    def keep(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and not (item.external or item.is_virtual or item.chunks):
            arrays[name] = item[()]

    require(not path.is_symlink(), "it is a link")
    with h5py.File(path) as store:
        store.visititems(keep)
    return arrays


def load_fitted(path: Path) -> Fitted:
    try:
        arrays = _arrays(path)
        description, networks = json.loads(arrays["description"].tobytes()), []
        for number, entry in enumerate(description["networks"]):
            with torch.random.fork_rng(devices=[]):
                network = NETWORKS[entry["kind"]](**entry["arguments"])
            stored = {key: torch.as_tensor(arrays[f"weights/{number}/{key}"]) for key in network.state_dict()}
            network.load_state_dict(stored)
            networks.append(network.eval())
        losses = {k.removeprefix("losses/"): v.tolist() for k, v in arrays.items() if k.startswith("losses/")}
        return Fitted(from_plain(Learned, _migrated(path, description)), networks, losses)
    except (OSError, KeyError, ValueError, TypeError, RuntimeError) as error:
        reason = " ".join(str(error).split())[:120]
        raise CagError(f"{path} is missing or damaged ({reason}); run `cag-train fit` again") from None


def _migrated(path: Path, description: dict[str, Any]) -> dict[str, Any]:
    """The appliance in the present format. An old one needs the run's period, and perhaps its parent."""
    version = description.get("format", 1)
    check_format(description, FORMAT)
    appliance: dict[str, Any] = description["appliance"]
    if version == FORMAT:
        return appliance
    if appliance.get("uses"):  # As format 1 kept them. They stay in whatever format it is exported in.
        appliance["training"]["keeps_uses"] = True
    index, appliances = Run.open(path.parent).index, {"": appliance}
    if companions := appliance.get("companions"):
        file = path.with_name(index.appliances[companions["parent"]])
        appliances[companions["parent"]] = json.loads(_arrays(file)["description"].tobytes())["appliance"]
    old = {"format": version, "period_s": index.period_s, "appliances": appliances}
    return dict(migrate_manifest(old)["appliances"][""])
