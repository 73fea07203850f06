"""Where the time of a call goes, by the profiler."""

import cProfile
from collections.abc import Callable

from cag_runtime.loads import Load
from cag_runtime.planning.layout import Layout
from cag_runtime.rendering.blocks import Scalers
from cag_runtime.rendering.edges import EdgeMixer
from cag_runtime.rendering.generators import Noise, Session
from cag_runtime.rendering.segments import RenderBuffer

STAGES = {
    "Planning uses": Load.plan,
    "Laying out their segments": Layout.segments,
    "Hashing noise": Noise.draw,
    "The generators, in onnxruntime": Session.run,
    "The scalers": Scalers.write,
    "Mixing edges": EdgeMixer.mix,
    "Copying into place": RenderBuffer.copy_to,
}


def shares(call: Callable[[], object], rounds: int) -> dict[str, float]:
    call()
    with cProfile.Profile() as profile:
        for _ in range(rounds):
            call()
    seconds = {entry.code: entry.totaltime for entry in profile.getstats()}
    found = {name: seconds[function.__code__] / max(seconds.values()) for name, function in STAGES.items()}
    return found | {
        "The rest: indexing blocks, adding levels, and filling new memory": 1 - sum(found.values())
    }
