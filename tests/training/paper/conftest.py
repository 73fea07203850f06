import numpy as np
import pytest

from cag_training.recording import Recording, Stretch


@pytest.fixture(scope="session")
def recording():
    """Makes a recording of these stretches of watts, with gaps between them."""

    def make(*stretches):
        parts = [Stretch(10**6 * n, np.asarray(watts, np.float32)) for n, watts in enumerate(stretches)]
        return Recording("Plug", tuple(parts), 10.0, None)

    return make
