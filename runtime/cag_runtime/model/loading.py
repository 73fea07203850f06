"""Finding a manifest: a path, or the name of a bundled model."""

from os import PathLike
from os.path import expanduser
from pathlib import Path

BUNDLED = ("household", "uvic", "london", "town", "cars", "heatpump")


def find_manifest(path: str | PathLike[str] | None, beside: Path = Path()) -> Path:
    """The manifest at `path`, or the bundled one of that name."""
    if path is not None and (path not in BUNDLED or (beside / path).is_file()):
        return beside / expanduser(path)  # noqa: PTH111 (Path's own fails on a name such as ~old.json)
    return bundled_folder() / f"{path or BUNDLED[0]}.json"


def bundled_folder() -> Path:
    package = Path(__file__).parents[1]
    installed, checkout = package / "artifacts", package.parents[1] / "artifacts"
    return installed if installed.is_dir() else checkout
