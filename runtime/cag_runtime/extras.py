"""Optional libraries, and the extras that install them."""

from importlib.util import find_spec

from cag_runtime.errors import CagError

EXTRAS = {
    "dask": "distributed",
    "hdf5": "h5py",
    "mosaik": "mosaik_api_v3",
    "pandapower": "pandapower",
    "pandas": "pandas",
    "parquet": "pyarrow",
    "plot": "matplotlib",
    "privacy": "opendp",
    "solar": "pvlib",
    "xarray": "xarray",
}


def require_extra(extra: str, purpose: str) -> None:
    if find_spec(EXTRAS[extra]) is None:
        raise CagError(
            f'{purpose} needs {EXTRAS[extra]}; run `pip install "cag-synth[{extra}]"`, '
            f'or `pip install ".[{extra}]"` in a checkout'
        )
