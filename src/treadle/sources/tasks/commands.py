"""This module tells a shell command from a sentence that describes a check."""

import re

_PROGRAMS = re.compile(
    r"(?:make|just|task|npm|npx|pnpm|yarn|bunx?|deno|node|tsc|jest|vitest|eslint|python[\d.]*|pytest"
    r"|uvx?|poetry|tox|nox|ruff|mypy|cargo|go|mvn|gradle|dotnet|swift|xcodebuild|bundle|rake|rspec"
    r"|ruby|php|composer|mix|flutter|dart|zig|cmake|ctest|bazel|docker|terraform|git|(?:ba|z)?sh"
    r"|grep|rg|diff|cmp|curl|cat|ls|echo|sleep|touch|exit|true|false|Rscript)"
)
_QUOTE_OR_COMMENT = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|\s#.*""")
_SHELL_SYNTAX = re.compile(r"^(?:\.{0,2}/|~/|\$|[A-Z_]+=|[\[!] )|\s(?:--?[A-Za-z]|&&|\|\|?\s)")
_PATH = re.compile(r"[\w.*-]*/[\w./*:-]*|[\w-]+\.[a-z]{1,4}")
_ENGLISH = re.compile(
    r"(?<!\S)(?:the|an?(?= \w)|and|or|is|are|should|must|sure|that|to|with|without|then|when|in|for"
    r"|of|no|passes|pass|succeeds|fails|works|shows|returns|prints|exists|exits|contains|has"
    r"|manually)[.,]?(?!\S)|[a-z)]\.$",
    re.I,
)
_COMPOUND_COMMAND = re.compile(r"(?:for|if|while) .*; *(?:do|then)\b|.*(?:&&|\|\|)")


def is_command(text: str) -> bool:
    """Tell whether `text` is clearly a command.

    An unclear text is not one, because a sentence that is run would fail a task that is done.
    """
    unquoted = _QUOTE_OR_COMMENT.sub(" _", text).strip()
    if not unquoted or unquoted.startswith("`") or unquoted.lower() == "n/a":
        return False
    words = unquoted.split()
    is_known_program = bool(_PROGRAMS.fullmatch(words[0]))
    if not is_known_program and re.fullmatch(r"[A-Z][a-z]*:?|run|check|see|open", words[0]):
        return False
    if _COMPOUND_COMMAND.match(unquoted):
        return True
    if _ENGLISH.search(unquoted):
        return False
    if is_known_program or _SHELL_SYNTAX.search(unquoted):
        return True
    return any(_PATH.fullmatch(word) for word in words[:3])
