"""Putting a model's files in place, without harm to anything that is there."""

import json
import re
from codecs import BOM_UTF8
from contextlib import suppress
from pathlib import Path

from cag_runtime.errors import require
from cag_runtime.files import replacing
from cag_training.storage.claiming import locked

GRAPH = re.compile(r"\w+-[0-9a-f]{16}\.onnx", re.ASCII)
QUOTED_GRAPH = re.compile(f'"({GRAPH.pattern})"'.encode())


def check_target(path: Path) -> None:
    """Refuse to replace anything but a model."""
    folder = path.with_suffix("")
    require(path.suffix.lower() == ".json", f"{path} must end in .json")
    if folder.exists():
        ours = folder.is_dir() and all(GRAPH.fullmatch(file.name) for file in folder.glob("[!.]*"))
        require(
            ours and not folder.is_symlink(),
            f"{folder} holds more than a model's graphs; choose another --out",
        )
    if path.exists():
        try:
            ours = {"format", "folder", "appliances"} <= set(json.loads(path.read_bytes()))
        except (ValueError, TypeError, OSError):
            ours = folder.is_dir() and any(folder.glob("*.onnx"))  # A damaged manifest beside its graphs.
        require(ours, f"{path} exists and is not a CAG manifest; choose another --out")


def publish(path: Path, manifest: str, graphs: dict[str, bytes]) -> None:
    """Write the manifest to `path`, and the graphs into the folder of the same name.

    Graphs are named for their content and the manifest is replaced last, so at every moment it stands
    for one whole model: the old or the new.
    """
    folder = path.with_suffix("")
    with locked(path.with_name(f".{path.name}.lock"), wait=True):
        unused = _graphs_named_in(path) - graphs.keys()
        folder.mkdir(exist_ok=True)
        files = {folder / name: graph for name, graph in graphs.items()} | {path: manifest.encode()}
        for file, content in files.items():
            with replacing(file) as scratch:
                scratch.write_bytes(content)
        # A manifest that was renamed or copied still uses this folder. So only the graphs of the one that
        # was replaced are removed, and of those only the ones that no file beside it names.
        if unused:
            for name in unused.difference(*map(_graphs_named_in, path.parent.iterdir())):
                (folder / name).unlink(missing_ok=True)


def _graphs_named_in(path: Path) -> set[str]:
    """The graphs' names in a manifest of any format, whatever its file is called. None in other files."""
    if path.is_file():
        with suppress(PermissionError, FileNotFoundError), path.open("rb") as file:
            if file.peek().removeprefix(BOM_UTF8).lstrip().startswith(b"{"):
                return {name.decode() for name in QUOTED_GRAPH.findall(file.read())}
    return set()
