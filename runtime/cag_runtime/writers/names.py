"""Appliance names as a file may hold them: as text, never as a path, a formula or another column."""

import logging
import re
from collections.abc import Callable, Collection, Sequence
from urllib.parse import quote

log = logging.getLogger(__name__)

NOT_TEXT = r"[\x00-\x1f\ud800-\udfff]"


def escaped(name: str, unsafe: str = NOT_TEXT) -> str:
    """With control characters, and whatever matches `unsafe`, percent-encoded as in a URL."""

    def encode(found: re.Match[str]) -> str:
        return quote(found[0], safe="", errors="surrogatepass").replace(".", "%2E")

    return re.sub(f"{NOT_TEXT}|{unsafe}", encode, name)


def spreadsheet_text(name: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return "'" * name.lstrip().startswith(("=", "+", "-", "@")) + escaped(name)


def stored_names(
    names: Sequence[str], make_safe: Callable[[str], str] = escaped, reserved: Collection[str] = ()
) -> dict[str, str]:
    """Each name's own spelling in a file, with a warning where that differs. `reserved` is lower case."""
    stored, taken = {}, set(names)
    for name in names:
        spelling = make_safe(name)
        while spelling.strip().lower() in reserved or (spelling != name and spelling in taken):
            spelling += "_appliance"
        if spelling != name:
            log.warning("this format cannot hold the name %r as it is, so it has %r", name, spelling)
        stored[name] = spelling
        taken.add(spelling)
    return stored
