"""A model on disk: a manifest, and the ONNX files that it vouches for."""

import hashlib
import json
from codecs import BOM_UTF8
from pathlib import Path

from cag_runtime.engine import Model
from cag_runtime.errors import CagError
from cag_runtime.migration import migrate_manifest
from cag_runtime.model.loading import BUNDLED, bundled_folder
from cag_runtime.model.manifest import FORMAT, Manifest
from cag_runtime.model.schema import check_format, from_plain


def _parse(text: bytes, path: Path) -> Manifest:
    try:
        plain = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CagError(f"{path} is not a whole JSON manifest ({error}); export the model again") from None
    if not isinstance(plain, dict) or "format" not in plain:
        raise CagError(f"{path} is not a CAG manifest; `cag-train export` writes one")
    try:
        check_format(plain, FORMAT)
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


def load_model(path: Path, device: str = "cpu") -> Model:
    # As it was exported, whatever an editor or a checkout on Windows has done to its line ends.
    text = _read(path).removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    manifest, graphs = _parse(text, path), {}
    generators = [generator for x in manifest.appliances.values() for generator in x.generators]
    folder = _graph_folder(path, manifest.folder, [generator.file for generator in generators])
    for generator in generators:
        file = folder / generator.file
        graphs[generator.file] = _read(file)
        if hashlib.sha256(graphs[generator.file]).hexdigest() != generator.sha256:
            raise CagError(f"{file} is altered or cut short (its sha256 differs); export or copy it again")
    paths = path.absolute(), folder, *(folder / file for file in graphs)
    bundled = path.resolve().parent == bundled_folder().resolve() and path.stem in BUNDLED
    by_name, house = path.stem if bundled else hashlib.sha256(text).hexdigest(), None
    if manifest.house is not None:
        house = load_model(bundled_folder() / f"{manifest.house}.json", device)
        text += house.identity.encode()
    return Model(manifest, graphs, hashlib.sha256(text).hexdigest(), device, paths, house, by_name)
