"""Running ONNX generators: the one place that opens sessions."""

import io
import os
from contextlib import redirect_stdout
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats, Ints, Keys, unroll
from cag_runtime.draws import advance, mix
from cag_runtime.errors import CagError
from cag_runtime.model.generators import Generator, NoiseSlice

Bytes = NDArray[np.int8]

DEVICES = ("cpu", "cuda")
CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
LARGEST = 1 + 1e-5  # Of a generator's values, with room for rounding.
NO_CUDA = "onnxruntime did not obtain a CUDA device"
GPU_WHEEL = 'pip uninstall -y onnxruntime onnxruntime-gpu && pip install "onnxruntime-gpu[cuda,cudnn]"'


def check_device(device: str) -> None:
    if device not in DEVICES:
        raise CagError(f"unknown device {device!r}; give {' or '.join(DEVICES)}")


class Noise:
    """The random bytes that a generator's slices of noise ask for."""

    def __init__(self, slices: tuple[NoiseSlice, ...]) -> None:
        self._slices, sizes = slices, np.array([x.words for x in slices])
        self._words = [slice(*ends) for ends in pairwise([0, *sizes.cumsum().tolist()])]
        number, place = unroll(sizes)
        self._places = advance(np.zeros(1, np.uint64), place + ((number + 1) << 48))[:, None]

    def draw(self, keys: Keys, use_keys: Keys, blocks: Ints) -> Bytes:
        """(rows, 8 * words), for these blocks of the segments with these keys."""
        states = np.empty((len(self._places), len(keys)), np.uint64)
        for noise, words in zip(self._slices, self._words, strict=True):
            own = use_keys if noise.per == "use" else keys
            if noise.stride:
                own = advance(own, blocks // noise.blocks if noise.blocks > 1 else blocks, noise.stride)
            np.add(own, self._places[words], out=states[words])
        return np.ascontiguousarray(mix(states).T).view(np.int8)


class Session:
    def __init__(self, generator: Generator, graph: bytes, device: str = "cpu") -> None:
        import onnxruntime  # Late, because `--help` and errors need not wait for it.

        onnxruntime.disable_telemetry_events()  # The host program may have imported it first.
        options = onnxruntime.SessionOptions()
        # Thread pools spin, and hang in a forked child.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Export has optimised the graph. Doing so again would take most of a short run's time.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # It would keep a plan for every batch size that it meets.
        options.enable_cpu_mem_arena = False  # With one each, a household's graphs would hold some 200 MB.
        # A graph may name files to take weights from. Let it find none.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        self._generator, self.noise = generator, Noise(generator.noise)
        if device == "cuda":
            self._session = _cuda_session(graph, options)
        else:
            try:
                self._session = onnxruntime.InferenceSession(graph, options, [CPU], enable_fallback=False)
            except Exception as error:  # onnxruntime's exceptions share no narrower base.
                raise self._fault(error) from None
        self._inputs = {entry.name for entry in self._session.get_inputs()}

    def _fault(self, cause: object) -> CagError:
        reason = " ".join(str(cause).split())[:200]
        return CagError(f"the generator {self._generator.file} does not run ({reason}); export it again")

    def run(self, inputs: dict[str, Any]) -> Floats:
        """(rows, width) values in [-1, 1]. `Generator` lists the inputs."""
        taken = {name: value for name, value in inputs.items() if name in self._inputs}
        try:
            values: Floats = self._session.run(None, taken)[0]
        except Exception as error:
            raise self._fault(error) from None
        if values.shape != (len(inputs["noise"]), self._generator.width) or values.dtype != np.float32:
            raise self._fault(f"it returns {values.dtype} shaped {values.shape}")
        if not -LARGEST <= values.min() <= values.max() <= LARGEST:
            raise self._fault("its values are not all from -1 to 1")
        return values


def _cuda_session(graph: bytes, options: Any) -> Any:
    """onnxruntime prints why CUDA did not load, and goes on without it. Here that becomes the error."""
    import onnxruntime

    if CUDA not in onnxruntime.get_available_providers():
        raise CagError(f"{NO_CUDA}, as this build has none; run `{GPU_WHEEL}`, or use the device cpu")
    with redirect_stdout(io.StringIO()) as printed:  # Standard output may be the user's CSV.
        try:
            onnxruntime.preload_dlls()
            providers = [(CUDA, {"use_tf32": 0}), CPU]
            session = onnxruntime.InferenceSession(graph, options, providers, enable_fallback=False)
            if CUDA in session.get_providers():
                return session
        except Exception as error:
            printed.write(str(error))
    cause = " ".join(printed.getvalue().split())[-400:] or "it gave no reason"
    raise CagError(f"{NO_CUDA} ({cause}); check that `nvidia-smi` lists one, or use the device cpu")
