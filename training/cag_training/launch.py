"""The entry point of `cag-train`, which is installed even where its libraries are not."""

import sys
from importlib.util import find_spec

from cag_runtime.console import run_command
from cag_training.cli import command

LIBRARIES = ("h5py", "matplotlib", "onnx", "pandas", "sklearn", "torch")


def main() -> None:
    if missing := [name for name in LIBRARIES if find_spec(name) is None]:
        sys.exit(
            f"Error: cag-train needs {', '.join(missing)}; install them with "
            '`pip install "cag-synth[train]"`, or `pip install ".[train]"` in a checkout'
        )
    run_command(command)
