"""Columns of numbers and times as CSV lines, with no Python call per value.

A field is a list of arrays, each with four bytes of text for every line. The text is padded with zero bytes
wherever that is convenient, and `lines` drops them. A field's first byte is left free for a comma.
"""

import csv
import gzip
import io
from collections.abc import Iterable, Sequence
from datetime import time, timedelta, timezone

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import utc_offsets_s
from cag_runtime.profiles import Times
from cag_runtime.times import parse_zone

Field = list[NDArray[np.uint32]]


def _words(texts: Iterable[str]) -> NDArray[np.uint32]:
    """Each text as the last of four bytes."""
    return np.array([text.rjust(4, "\0") for text in texts], "S4").view("<u4")


# Groups of digits: 0 to 999 for a number's first group, then 000 to 999 for the others.
_DIGITS = _words([*(f"{i}" for i in range(1000)), *(f"{i:03}" for i in range(1000))])
_DECIMALS = _words(f".{i:03}".rstrip("0").rstrip(".") for i in range(1000))


def integers(numbers: Ints) -> Field:
    """For numbers from 0."""
    if numbers.max() < 1000:
        return [_DIGITS.take(numbers)]
    higher = numbers // 1000
    opening = [word * (higher > 0) for word in integers(higher)]
    return [*opening, _DIGITS.take(numbers - 1000 * (higher - 1).clip(0))]


def decimals(numbers: Floats) -> Field:
    """With three decimals, less any zeros at their end."""
    thousandths, sign = np.rint(numbers * np.float64(1000)).astype(np.int64), []
    if thousandths.min() < 0:
        thousandths, sign = np.abs(thousandths), [_words(["-"]) * (thousandths < 0)]
    whole = thousandths // 1000
    return [*sign, *integers(whole), _DECIMALS.take(thousandths - 1000 * whole)]


def strings(texts: ArrayLike) -> Field:
    """For bytes, a line each."""
    letters = np.asarray(texts, "S")[:, None].view(np.uint8)
    return list(np.pad(letters, ((0, 0), (1, 3 - letters.shape[1] % 4))).view("<u4").T.copy())


def timestamps(times: Times, tz: str) -> Field:
    """UTC times as ISO 8601 in the zone `tz`, with their offset."""
    offsets_s = utc_offsets_s(times.astype("datetime64[s]").astype(np.int64), parse_zone(tz))
    distinct, offset_of = np.unique(offsets_s, return_inverse=True)
    midnights = [time(tzinfo=timezone(timedelta(seconds=s))).isoformat() for s in distinct.tolist()]
    suffixes = np.array([text.removeprefix("00:00:00") for text in midnights], "S")
    local = (times + offsets_s.astype("timedelta64[s]")).astype("S23")
    return strings(np.strings.add(local, suffixes[offset_of]))


def cells(texts: Iterable[object]) -> bytes:
    """These side by side, quoted where they need it."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(texts)
    return line.getvalue().encode()


def lines(fields: Sequence[Field]) -> bytes:
    """Join the fields with commas. One that has a single line is the same on every line."""
    words = [*fields[0], *(word for first, *rest in fields[1:] for word in (first | ord(","), *rest))]
    table = np.empty((len(words) + 1, max(map(len, words))), "<u4")
    for row, word in zip(table, [*words, ord("\n")], strict=True):
        row[:] = word
    return table.T.tobytes().translate(None, b"\0")


def packed(text: bytes, ending: str) -> bytes:
    """Gzip files may be joined end to end, so each job compresses its own part."""
    return gzip.compress(text, compresslevel=1, mtime=0) if ending.endswith(".gz") else text
