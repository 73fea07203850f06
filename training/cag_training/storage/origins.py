"""Recognising the data that a run was fitted on, from hashes alone."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cag_runtime.arrays import Floats
from cag_training.keywords import ReadKeywords, chosen_names
from cag_training.reading import Data
from cag_training.recording import Dataset


@dataclass(frozen=True)
class Opening:
    """How a recording begins, by which it is known again once it has grown longer."""

    steps: int
    sha256: str

    @classmethod
    def of(cls, watts: Floats) -> "Opening":
        return cls(len(watts), hashlib.sha256(watts.tobytes()).hexdigest())


@dataclass(frozen=True)
class Origin:
    """The first two are None for a run that was put together from several sets of files."""

    paths: str | None  # A hash of where the files are. None for a DataFrame.
    content: str | None  # A hash of the files or the DataFrame, whichever appliances were chosen.
    openings: dict[str, Opening]  # By appliance, but not for constant ones, which are alike in any home.

    @classmethod
    def of(cls, data: Data, dataset: Dataset, options: ReadKeywords) -> "Origin":
        """One file may hold several homes, so both hashes include the options that chose among them."""
        by_column = options.get("homes") == "columns"  # Then the names of appliances choose a home.
        home: tuple[object, ...] = options.get("building"), by_column and chosen_names(options)
        home += tuple(filter(None, [options.get("where"), options.get("sheet")]))
        if isinstance(data, pd.DataFrame | pd.Series):
            rows = pd.util.hash_pandas_object(data, categorize=False).to_numpy()
            paths, contents = None, [hashlib.sha256(rows.tobytes()).hexdigest()]
        else:
            paths, contents = _hash(sorted(str(file.resolve()) for file in dataset.files), home), []
            for file in dataset.files:
                with file.open("rb") as stream:
                    contents.append(hashlib.file_digest(stream, "sha256").hexdigest())
        # The last step may be only partly recorded, and then changes as the recording grows.
        settled = ((name, recording.watts[:-1]) for name, recording in dataset.appliances.items())
        openings = {name: Opening.of(watts) for name, watts in settled if len(watts) and np.ptp(watts)}
        return cls(paths, _hash(sorted(contents), home), openings)

    def same_files(self, earlier: "Origin | None") -> bool:
        """Whether the files are in the same place, or have the same content."""
        pairs = [(self.paths, earlier.paths), (self.content, earlier.content)] if earlier else []
        return any(mine is not None and mine == theirs for mine, theirs in pairs)

    def same_home(self, earlier: "Origin", dataset: Dataset) -> bool:
        """Whether `dataset`, whose origin this is, has the earlier recordings or longer ones."""
        shared = [
            Opening.of(dataset.appliances[name].watts[: opening.steps]) == opening
            for name, opening in earlier.openings.items()
            if name in dataset.appliances
        ]
        return self.content == earlier.content or bool(self.openings and shared and all(shared))

    def added_to(self, earlier: "Origin | None") -> "Origin":
        """The origin of a run that holds fits of both."""
        openings = (earlier.openings if earlier else {}) | self.openings
        return replace(self, openings=openings) if self.same_files(earlier) else Origin(None, None, openings)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()
