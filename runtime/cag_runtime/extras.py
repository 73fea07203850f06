"""Optional libraries, and the extras that install them."""

from importlib.util import find_spec

from cag_runtime.errors import CagError

# The library of each extra that is not named after it.
LIBRARIES = {
    "dask": "distributed",
    "hdf5": "h5py",
    "mosaik": "mosaik_api_v3",
    "parquet": "pyarrow",
    "plot": "matplotlib",
    "privacy": "opendp",
    "solar": "pvlib",
}


def require_extra(extra: str, purpose: str) -> None:
    if find_spec(library := LIBRARIES.get(extra, extra)) is None:
        raise CagError(
            f'{purpose} needs {library}; run `pip install "cag-synth[{extra}]"`, '
            f'or `pip install ".[{extra}]"` in a checkout'
        )
