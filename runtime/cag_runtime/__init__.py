"""Generate realistic household power from a CAG model, with numpy and onnxruntime alone."""

import os

from cag_runtime.errors import CagError
from cag_runtime.profiles import Profiles
from cag_runtime.sampler import Sampler
from cag_runtime.stream import Stream

# onnxruntime uploads telemetry unless it finds this when it is imported, which nothing above does.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = ["CagError", "Profiles", "Sampler", "Stream"]
