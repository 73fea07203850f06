"""Fingerprints, by which a fit knows that a saved result is the one that it would make again."""

import hashlib
import pickle
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import cag_runtime

LIBRARIES = ("numpy", "scikit-learn", "scipy", "torch")


def code_digest(*packages: Path) -> str:
    """A hash of the packages' source, and so of their constants, whatever its line ends."""
    sources = {
        (package.name, *file.relative_to(package).parts): file.read_text(encoding="utf-8")
        for package in packages
        for file in package.rglob("[!.]*.py")
    }
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()


# Taken on import, so that it stands for the code that runs even if a file is edited afterwards.
CODE = code_digest(Path(cag_runtime.__file__).parent, Path(__file__).parent.parent)


def fingerprint(job: object) -> str:
    """A hash of a job's data and settings, of the code that runs it, and of the libraries' versions."""
    digest = hashlib.sha256()
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update))  # The pickle is hashed, never stored.
    pickler.fast = True  # No memo of shared objects, so that equal data gives equal bytes.
    pickler.dump((CODE, [version(name) for name in LIBRARIES], job))
    return digest.hexdigest()
