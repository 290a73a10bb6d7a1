"""This module colours a diff, and shows the characters in it that a terminal would act on."""

from collections.abc import Iterator

from treadle.core.text import printable
from treadle.views.screen import Span

_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
# The line that starts a file's diff says all that these do.
_REDUNDANT_HEADERS = ("index ", "--- ", "+++ ")


def diff_rows(patch: str) -> Iterator[Span]:
    """Yield each line of git's output with its style."""
    in_header = False
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        if line.startswith("diff --git "):
            in_header = True
            yield _visible(line), "bold"
        elif in_header and not line.startswith("@@"):
            if not line.startswith(_REDUNDANT_HEADERS):
                yield _visible(line), "dim"
        else:
            in_header = False
            yield _visible(line), _STYLES.get(line[:1], "")


def _visible(line: str) -> str:
    """Spell out control characters. Dropping them would hide part of the change under review."""
    line = line.removesuffix("\r").expandtabs(4)
    if printable(line) == line:
        return line
    return "".join(printable(character) or ascii(character)[1:-1] for character in line)
