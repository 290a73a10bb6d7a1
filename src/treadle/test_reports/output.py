"""This module reads a gate's output, and finds in it why the gate is red."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from treadle.core.text import printable

_LINE_BYTES = 1 << 16
_SHOWN_WIDTH = 300
_LINES_BEFORE, _LINES_AFTER, _LAST_LINES = 2, 4, 8
_GAP = "…"

_FAILURE = (
    r"\b(?:FAIL(?:ED|URES?)?|ERROR|FATAL|Traceback|panicked)\b|(?:Error|Exception)(?::|$)"
    r"|\b(?i:error|fatal|panic)(?:\[\w+\]| [A-Z]+\d+)?:|^\s*\d+:\d+\s+error\b|^\s*not ok\b"
    r"|^\s*[^\s:]+\.\w+:\d+(?::\d+)?: (?!warning|note)|^\s*--> \S+:\d+|^E   |^\s*[✕✖✗×●] "
    r"|^g?make(?:\[\d+\])?: \*\*\*|undefined reference|Segmentation fault|: (?:command )?not found"
    r"|^(?i:would reformat)"
)
_PASSED = r"(?:\.\.\. ok|\bPASSED\b.*)$|^\s*(?:ok|✓|✔|--- PASS:|=== RUN)\s"

_NOT_FOUND = (
    r"(?m)^(?:\S+: (?:(?:line )?\d+: )?(?:exec: )?(.+?): (?:(?:[Cc]ommand )?not found)"
    r"|zsh:(?:\d+:)? command not found: (.+)"
    r"|(?:\S*(?:sh|env)|g?make(?:\[\d+\])?): (?:line \d+: )?['‘]?(.+?)['’]?: No such file or"
    r" directory)$"
)
_MAKE_SAW_127 = r"(?m)^g?make(?:\[\d+\])?: \*\*\* .*Error 127$"
# A launcher prints these itself, and exits with a code other than 127.
_LAUNCHER_LACKS = (
    r"(?m)^(?:\S*|/[^:\n]*/)(?:python|pypy)[\d.]*: No module named ([\w.]+)$"
    r"|^error: Failed to spawn: `?([^`\n]+)`?\n.*No such file"
    r"|^error: no such (?:sub)?command: `(.+)`|^Command not found: (.+)$"
)


def log_lines(log: Path, offset: int) -> Iterator[str]:
    """Yield the log's lines from byte `offset` without terminal escapes, and cut overlong ones."""
    with log.open("rb") as file:
        file.seek(offset)
        while line := file.readline(_LINE_BYTES):
            rest = line
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(_LINE_BYTES)
            text = line.decode(errors="replace").removesuffix("\n")
            # Rust's test harness ends a colour with an escape that selects the character set.
            yield text if text.isprintable() else printable(text.replace("\x1b(B", ""))


def failure_lines(log: Path, offset: int, limit: int = 4000) -> str:
    """Return the first lines that look like failures, with their neighbours, and the last lines."""
    failure, passed = re.compile(_FAILURE), re.compile(_PASSED)
    found: dict[int, str] = {}
    recent: deque[tuple[int, str]] = deque(maxlen=40)
    size, wanted_until = 0, -1
    for number, whole in enumerate(filter(str.strip, log_lines(log, offset))):
        line = whole[:_SHOWN_WIDTH].rstrip()
        recent.append((number, line))
        if size >= limit:
            continue
        if failure.search(line) and not passed.search(line):
            wanted_until = number + _LINES_AFTER
            new = [pair for pair in list(recent)[-_LINES_BEFORE - 1 :] if pair[0] not in found]
        else:
            new = [(number, line)] if number <= wanted_until else []
        found.update(new)
        size += sum(len(text) + 1 for _, text in new)

    last = list(recent)[-_LAST_LINES:] if found else list(recent)
    end = "\n".join(line for _, line in last)
    end = end[max(0, len(end) - (limit // 2 if found else limit)) :]
    shown: list[str] = []
    previous = -1
    room = limit - len(end) - len(_GAP) - 1
    for number, line in found.items():
        piece = f"{_GAP}\n{line}" if shown and number > previous + 1 else line
        room -= len(piece) + 1
        if room < 0 or number >= last[0][0]:
            break
        shown.append(piece)
        previous = number
    if shown and previous + 1 < last[0][0]:
        shown.append(_GAP)
    return "\n".join([*shown, end])


def missing_program(exit_code: int, output_tail: str) -> str:
    """Return the name of the program that the gate needs and that is not installed, or ""."""
    text = printable(output_tail).strip()
    if exit_code == 127 or (exit_code and re.search(_MAKE_SAW_127, text)):
        matches = list(re.finditer(_NOT_FOUND, text))
    elif exit_code:
        # A test that prints such a line is followed by more output, such as its runner's summary.
        ending = re.sub(r"(?m)^(?:g?make(?:\[\d+\])?:|npm (?:error|ERR!)|\s*help:).*", "", text)
        ending = ending.rstrip()
        matches = [
            match
            for match in re.finditer(_LAUNCHER_LACKS, ending)
            if "\n" not in ending[match.end() :]
        ]
    else:
        return ""
    return next(filter(None, matches[-1].groups())) if matches else ""
