"""The readers, for data that holds one home."""

from cag_training.homes.loading import read_homes
from cag_training.reading import ReadOptions, read_all


def read(data, options=None):
    """Its meters, as the files give them."""
    (home,) = read_all(data, options or ReadOptions()).values()
    return home


def read_home(data, **options):
    """What would be learned from it, with `Unmetered`."""
    (home,) = read_homes(data, **options).values()
    return home
