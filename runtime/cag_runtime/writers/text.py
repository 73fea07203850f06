"""Columns of numbers and times as CSV lines, with no Python call per value.

A field is a uint8 array with one row per line. Its text is padded with zero bytes wherever that is
convenient, and `lines` drops them.
"""

import csv
import gzip
import io
from collections.abc import Iterable, Sequence
from datetime import time, timedelta, timezone
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cag_runtime.arrays import Floats, Ints
from cag_runtime.clock import utc_offsets_s
from cag_runtime.profiles import Times
from cag_runtime.times import parse_zone

Field = NDArray[np.uint8]


def _words(texts: Iterable[str]) -> NDArray[np.uint32]:
    """Each text as the last of four bytes. So a group of digits leaves its first byte free for a comma."""
    return np.array([text.rjust(4, "\0") for text in texts], "S4").view("<u4")


# Groups of digits: 0 to 999 for a number's first group, then 000 to 999 for the others.
_DIGITS = _words([*(f"{i}" for i in range(1000)), *(f"{i:03}" for i in range(1000))])
_DECIMALS = _words(f".{i:03}".rstrip("0").rstrip(".") for i in range(1000))


def _field(items: NDArray[Any]) -> Field:
    return items.view(np.uint8).reshape(len(items), -1)


def _digit_words(numbers: Ints) -> list[NDArray[np.uint32]]:
    if numbers.max() < 1000:
        return [_DIGITS.take(numbers)]
    higher = numbers // 1000
    opening = [word * (higher > 0) for word in _digit_words(higher)]
    return [*opening, _DIGITS.take(numbers - 1000 * (higher - 1).clip(0))]


def integers(numbers: Ints) -> Field:
    """For numbers from 0."""
    return _field(np.stack(_digit_words(numbers), axis=1))


def decimals(columns: Sequence[Floats]) -> Field:
    """The columns with commas between them. A number has three decimals, less any zeros at their end."""
    thousandths, sign = np.rint(np.stack(columns, axis=1) * np.float64(1000)).astype(np.int64), []
    if thousandths.min() < 0:
        thousandths, sign = np.abs(thousandths), [_words(["-"]) * (thousandths < 0)]
    whole = thousandths // 1000
    words = [*sign, *_digit_words(whole), _DECIMALS.take(thousandths - 1000 * whole)]
    words[0][:, 1:] |= ord(",")
    return _field(np.stack(words, axis=2))


def timestamps(times: Times, tz: str) -> Field:
    """UTC times as ISO 8601 in the zone `tz`, with their offset."""
    offsets_s = utc_offsets_s(times.astype("datetime64[s]").astype(np.int64), parse_zone(tz))
    distinct, offset_of = np.unique(offsets_s, return_inverse=True)
    midnights = [time(tzinfo=timezone(timedelta(seconds=s))).isoformat() for s in distinct.tolist()]
    suffixes = np.array([text.removeprefix("00:00:00") for text in midnights], "S")
    local = (times + offsets_s.astype("timedelta64[s]")).astype("S23")
    return np.hstack([_field(local), _field(suffixes[offset_of])])


def cells(texts: Iterable[object]) -> bytes:
    """These side by side, quoted where they need it."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(texts)
    return line.getvalue().encode()


def lines(columns: Sequence[Field | bytes]) -> bytes:
    """Join the columns with commas. Bytes stand for a column that is the same on every line."""
    count = next(len(column) for column in columns if not isinstance(column, bytes))
    pieces = [piece for column in columns for piece in (column, b",")]
    pieces[-1] = b"\n"
    fields = [
        np.broadcast_to(np.frombuffer(x, np.uint8), (count, len(x))) if isinstance(x, bytes) else x
        for x in pieces
    ]
    return np.hstack(fields).tobytes().translate(None, b"\0")


def packed(text: bytes, ending: str) -> bytes:
    """Gzip files may be joined end to end, so each thread compresses its own part."""
    return gzip.compress(text, compresslevel=1, mtime=0) if ending.endswith(".gz") else text
