"""This module shortens untrusted text and makes it safe to print or quote."""

import re
from collections.abc import Callable, Sequence

# This matches a terminal's CSI sequences, such as colours, and its OSC sequences, such as titles.
_ESCAPE_SEQUENCE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
# This includes the characters that change the direction of text, but not tab and newline.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})[^`]*$")


def replace_undecodable(text: str) -> str:
    """Return `text` with undecodable bytes replaced, so that it can be written as UTF-8."""
    return _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Return `text` without anything that a terminal would act on, except newlines and tabs."""
    return replace_undecodable(_CONTROL_CHARACTER.sub("", _ESCAPE_SEQUENCE.sub("", text)))


def one_line(text: str, limit: int = 200) -> str:
    """Return `text` as one printable line of at most `limit` characters."""
    line = " ".join(printable(text[: limit * 8]).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def tail(text: str, lines: int = 40, limit: int = 4000) -> str:
    """Return the last lines of `text`, made printable and at most `limit` characters long."""
    return "\n".join(printable(text[-limit:]).strip().splitlines()[-lines:])


def count(number: int, noun: str) -> str:
    """Return a phrase such as "1 test" or "2 tests"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def join_names(names: Sequence[str], limit: int = 5) -> str:
    """Join the first `limit` names with commas, and say how many are left out."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def fence_after(open_fence: str, line: str) -> str:
    """Return the code fence that is open after `line`, given the one that was open before it."""
    fence = _FENCE.match(line)
    if not fence:
        return open_fence
    if not open_fence:
        return fence[1]
    closes = fence[1].startswith(open_fence) and fence[1] == line.strip()
    return "" if closes else open_fence


def unquoted_lines(message: str, is_answer: Callable[[str], bool]) -> list[str]:
    """Return an agent's lines, without code fences and without the answers that those only quote.

    `is_answer` recognises a line of the answer, such as a status. If no such line stands outside a
    fence, then a fenced block that ends the message is the answer itself, and is kept whole.
    """
    # Each line is paired with the number of its fenced block, or with 0 if it is outside any.
    lines: list[tuple[str, int]] = []
    open_fence, block_count = "", 0
    for line in message.splitlines():
        fence_before = open_fence
        open_fence = fence_after(fence_before, line)
        if open_fence == fence_before:
            lines.append((line, block_count if open_fence else 0))
        elif open_fence:
            block_count += 1
    answer_block = 0
    if not any(is_answer(line) for line, block in lines if not block):
        answer_block = next((block for line, block in reversed(lines) if line.strip()), 0)
    return [line for line, block in lines if block in (0, answer_block) or not is_answer(line)]


def code_fence(text: str, least: int = 3) -> str:
    """Return a code fence that is longer than any run of backticks in `text`."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
