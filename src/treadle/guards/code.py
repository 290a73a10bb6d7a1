"""This module finds brackets, statements and indented blocks in source code, even if it is broken.

It does not parse. It masks comments and strings, so that regular expressions can search what is
left. Every position in the guards is an offset into the file's text.
"""

import re
from collections.abc import Iterator
from functools import cached_property

_BRACKET = re.compile(r"[()\[\]{}]")
# A line that starts with a dot continues a chain of calls, so the break before it ends nothing.
_BRACKET_OR_STATEMENT_END = re.compile(r"[()\[\]{};]|\n(?![ \t]*\.)")
_INDENTATION = re.compile(r"\n([ \t]*)\S")
_STATEMENT_START = re.compile(r"[^\s;]")
# A token is a word or a symbol, except for the symbols that a formatter may add or remove.
_TOKEN = re.compile(r"\w+|[^\s\"'`,;()\\]")


class Code:
    """This holds a file's `text`, and a `masked` copy of the same length.

    In the copy, a comment becomes spaces and a string becomes tildes in double quotes: `'abc'`
    is masked as `"~~~"`. In an `indented` language a line break between brackets also becomes a
    space, so that each line of the copy is a logical line.

    The pattern `comment_or_string` must match a comment in a group named "comment".
    """

    def __init__(self, text: str, comment_or_string: str, indented: bool = False) -> None:
        self.text = text
        self.indented = indented
        self.masked = re.sub(comment_or_string, _mask, text)
        self._bracket_ends: dict[int, int] = {}
        open_brackets = []
        for bracket in _BRACKET.finditer(self.masked):
            if bracket[0] in "([{":
                open_brackets.append(bracket.start())
            elif open_brackets:
                self._bracket_ends[open_brackets.pop()] = bracket.end()
        if indented:
            self._join_continued_lines()

    def _join_continued_lines(self) -> None:
        parts, copied = [], 0
        for start, end in sorted(self._bracket_ends.items()):
            if start >= copied:
                parts += [self.masked[copied:start], self.masked[start:end].replace("\n", " ")]
                copied = end
        self.masked = ("".join(parts) + self.masked[copied:]).replace("\\\n", "  ")

    @cached_property
    def _block_ends(self) -> dict[int, int]:
        """Map the start of each line to the end of the lines that are indented under it."""
        ends: dict[int, int] = {}
        open_blocks: list[tuple[int, int]] = []
        for line in _INDENTATION.finditer("\n" + self.masked):
            indentation = len(line[1])
            while open_blocks and open_blocks[-1][1] >= indentation:
                start, _ = open_blocks.pop()
                ends[start] = line.start() - 1
            open_blocks.append((line.start(), indentation))
        return ends

    def bracket_end(self, position: int) -> int:
        """Return the position after the bracket that closes the one at `position`.

        If no bracket opens there, or it is never closed, return the next position.
        """
        return self._bracket_ends.get(position, position + 1)

    def line_start(self, position: int) -> int:
        return self.masked.rfind("\n", 0, position) + 1

    def indented_block_end(self, position: int) -> int:
        """Return the end of the line at `position` and of all that is indented under it."""
        return self._block_ends.get(self.line_start(position), len(self.masked))

    def statement_end(self, position: int) -> int:
        while match := _BRACKET_OR_STATEMENT_END.search(self.masked, position):
            if match[0] not in "([{":
                return match.start()
            position = self.bracket_end(match.start())
        return len(self.masked)

    def statements(self, position: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each outermost statement between two positions."""
        while match := _STATEMENT_START.search(self.masked, position, end):
            start = match.start()
            stop = self.indented_block_end(start) if self.indented else self.statement_end(start)
            position = max(stop, start + 1)
            yield start, position

    def count_items(self, bracket: int) -> int:
        """Return the number of items in the list that opens at the position `bracket`."""
        position, end = bracket + 1, self.bracket_end(bracket) - 1
        items, in_item = 0, False
        while position < end:
            if self.masked[position] == ",":
                in_item = False
            elif not in_item and not self.masked[position].isspace():
                items += 1
                in_item = True
            position = self.bracket_end(position)
        return items

    def canonical(self, start: int, end: int) -> str:
        """Return a piece of the code in a form that reformatting and comments do not change."""
        tokens = _TOKEN.finditer(self.text, start, end)
        return " ".join(token[0] for token in tokens if self.masked[token.start()] != " ")


def _mask(match: re.Match[str]) -> str:
    if match["comment"]:
        return re.sub(r"[^\n]", " ", match[0])
    return '"' + "~" * (len(match[0]) - 2) + '"'
