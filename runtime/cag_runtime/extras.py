"""Optional libraries, and the extras that install them."""

from importlib.util import find_spec

from cag_runtime.errors import CagError

EXTRAS = {
    "dask": ("distributed",),
    "hdf5": ("h5py",),
    "mosaik": ("mosaik_api_v3",),
    "nilmtk": ("pandas", "pytz", "tables"),
    "pandapower": ("pandapower",),
    "parquet": ("pyarrow",),
    "plot": ("matplotlib",),
}


def require_extra(extra: str, purpose: str) -> None:
    if missing := [module for module in EXTRAS[extra] if find_spec(module) is None]:
        raise CagError(
            f'{purpose} needs {", ".join(missing)}; run `pip install "cag-synth[{extra}]"`, '
            f'or `pip install ".[{extra}]"` in a checkout'
        )
