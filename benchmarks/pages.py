"""Writing measured tables into the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cag_runtime.errors import require


def markdown(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [heads, ["---"] * len(heads), *rows])


def rewrite(page: Path, parts: dict[str, str]) -> None:
    """Put each part between its `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text(encoding="utf-8")
    for name, part in parts.items():
        place = re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.DOTALL)
        require(place, f"{page} lacks the markers of {name}; restore them from git")
        text = f"{text[: place.start(1)]}\n{part}\n\n{text[place.end(1) :]}"
    page.write_text(text, encoding="utf-8")
