"""A model on disk: a manifest, and the ONNX files that it vouches for."""

import hashlib
import json
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from cag_runtime.arrays import Floats
from cag_runtime.errors import CagError
from cag_runtime.homes.home import Home
from cag_runtime.model.manifest import FORMAT, Manifest, number_makes
from cag_runtime.model.migration import RELEASED_BUNDLES, migrate_manifest
from cag_runtime.model.schema import from_plain, require
from cag_runtime.planning.planner import Planner
from cag_runtime.planning.spans import PlannedUses, Span
from cag_runtime.planning.units import Owners, Units
from cag_runtime.rendering.generators import Session, check_device
from cag_runtime.rendering.joins import MARGIN
from cag_runtime.rendering.renderer import Renderer

HOUSES = ("london",)  # Those that a manifest may name as its house.
BUNDLED = ("household", "uvic", "london", "town", "cars", "heatpump")


def find_manifest(path: str | PathLike[str] | None, beside: Path = Path()) -> Path:
    """The manifest at `path`, or the bundled one of that name."""
    if path is not None and (path not in BUNDLED or (beside / path).is_file()):
        return beside / Path(path).expanduser()
    return _bundled(str(path or BUNDLED[0]))


def _bundled(name: str) -> Path:
    package = Path(__file__).parents[1]
    installed, checkout = package / "artifacts", package.parents[1] / "artifacts"
    return (installed if installed.is_dir() else checkout) / f"{name}.json"


def parse_manifest(text: bytes, path: Path) -> Manifest:
    try:
        plain = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CagError(f"{path} is not a whole JSON manifest ({error}); export the model again") from None
    if not isinstance(plain, dict) or "format" not in plain:
        raise CagError(f"{path} is not a CAG manifest; `cag-train export` writes one")
    if plain["format"] not in range(1, FORMAT + 1):
        raise CagError(
            f"{path} has format version {plain['format']!r}, and this release reads up to {FORMAT}; "
            "upgrade cag-synth, or export the model again"
        )
    try:
        return from_plain(Manifest, migrate_manifest(plain))
    except CagError as error:
        raise CagError(f"{path}: {error}; export the model again") from None


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise CagError(f"{path} is missing or is not a file; a model is a .json manifest beside its folder")
    try:
        return path.read_bytes()
    except OSError as error:
        raise CagError(f"cannot read {path}: {error.strerror}") from None


def _graph_folder(path: Path, name: str, files: list[str]) -> Path:
    """Beside the manifest or, if only the manifest is a link, beside the file that it leads to."""
    beside = path.absolute().parent / name
    if path.is_symlink() and not all((beside / file).exists() for file in files):
        return path.resolve().parent / name
    return beside


@dataclass(eq=False)
class Model:
    manifest: Manifest
    graphs: dict[str, bytes]  # By file name.
    identity: str = ""  # The SHA-256 of the manifest, which holds those of the graphs.
    device: str = "cpu"
    paths: tuple[Path, ...] = ()  # Its manifest, folder and graphs, which no output may replace.
    house: "Model | None" = None  # The one that its manifest names.

    @classmethod
    def load(cls, path: Path, device: str = "cpu") -> "Model":
        check_device(device)
        # As it was exported, whatever an editor or a checkout on Windows has done to its line ends.
        text = _read(path).removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        manifest, graphs = parse_manifest(text, path), {}
        generators = [g for x in manifest.appliances.values() for make in x.makes for g in make.generators]
        folder = _graph_folder(path, manifest.folder, [generator.file for generator in generators])
        for generator in generators:
            file = folder / generator.file
            graphs[generator.file] = _read(file)
            if hashlib.sha256(graphs[generator.file]).hexdigest() != generator.sha256:
                raise CagError(
                    f"{file} is altered or cut short (its sha256 differs); export or copy it again"
                )
        paths = path.absolute(), folder, *(folder / file for file in graphs)
        house = None
        if manifest.house is not None:
            require(manifest.house in HOUSES, f"{path}: house must be {' or '.join(HOUSES)}")
            house = cls.load(_bundled(manifest.house), device)
            text += house.identity.encode()
        model = cls(manifest, graphs, hashlib.sha256(text).hexdigest(), device, paths, house)
        if device != "cpu":  # Fail now, not at the first sample, if there is no such device.
            for name in manifest.appliances:
                model.prepare(name)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached. Sessions do not pickle, and reopen in a millisecond."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.manifest.appliances)

    @cached_property
    def renderer(self) -> Renderer:
        graphs, device = self.graphs, self.device  # Not `self`, which would then outlive its last user.
        makes, _ = number_makes(self.manifest.appliances)
        return Renderer(makes, lambda generator: Session(generator, graphs[generator.file], device))

    @cached_property
    def first_makes(self) -> dict[str, int]:
        """By appliance: the number of its first make. The makes of all appliances are numbered in a row."""
        return number_makes(self.manifest.appliances)[1]

    def session(self, name: str) -> Session:
        """Of an appliance with one generator, such as a house."""
        return self.renderer.recorder.sessions(self.first_makes[name])[0]

    def prepare(self, name: str) -> None:
        """Build the planner and open an appliance's graphs, which otherwise wait until a home needs them."""
        _ = self.planner
        for number in range(len(self.manifest.appliances[name].makes)):
            self.renderer.recorder.sessions(self.first_makes[name] + number)

    def plan(self, owners: Sequence[Owners], span: Span, home: Home) -> list[PlannedUses]:
        """For each of the owners: the uses that bear on `span`, which is at the model's period."""
        return self.planner.uses(owners, span.wider(MARGIN, MARGIN), home)

    def render(self, units: Units, uses: PlannedUses, out: Floats) -> None:
        """Fill `out`, (units, steps), from a plan that covers the units' span."""
        wider = units.span.wider(MARGIN, MARGIN)
        uses = uses.within(wider)
        self.renderer.lay_standby(out, units, uses)
        if (segments := self.planner.segments(uses, units, wider)) is not None:
            self.renderer.lay_segments(out, units.span, segments)
        if units.manner:
            out *= units.manner.power.astype(out.dtype)[:, None]


def released_identity(model: Model) -> str:
    """For a bundled model, the identity that it had in format 1. For any other, its own."""
    bundles = {find_manifest(name).resolve(): identity for name, identity in RELEASED_BUNDLES.items()}
    return bundles.get(model.paths[0], model.identity) if model.paths else model.identity
