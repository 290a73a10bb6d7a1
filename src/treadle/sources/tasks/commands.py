"""Tells a shell command from a sentence that describes a check."""

import re

_PROGRAMS = re.compile(
    r"(?:make|just|task|npm|npx|pnpm|yarn|bunx?|deno|node|tsc|jest|vitest|eslint|python[\d.]*|pytest"
    r"|uvx?|poetry|tox|nox|ruff|mypy|cargo|go|mvn|gradle|dotnet|swift|xcodebuild|bundle|rake|rspec"
    r"|ruby|php|composer|mix|flutter|dart|zig|cmake|ctest|bazel|docker|terraform|git|(?:ba|z)?sh"
    r"|grep|rg|diff|cmp|curl|cat|ls|echo|sleep|touch|exit|true|false|Rscript)"
)
_QUOTED = re.compile(r"""(?<!\w)'[^']*'|"[^"]*"|\s#.*""")
_SHELL = re.compile(r"^(?:\.{0,2}/|~/|\$|[A-Z_]+=|[\[!] )|\s(?:--?[A-Za-z]|&&|\|\|?\s)")
_PATH = re.compile(r"[\w.*-]*/[\w./*:-]*|[\w-]+\.[a-z]{1,4}")
_ENGLISH = re.compile(
    r"(?<!\S)(?:the|an?(?= \w)|and|or|is|are|should|must|sure|that|to|with|without|then|when|in|for"
    r"|of|no|passes|pass|succeeds|fails|works|shows|returns|prints|exists|exits|contains|has"
    r"|manually)[.,]?(?!\S)|[a-z)]\.$",
    re.I,
)
_COMPOUND = re.compile(r"(?:for|if|while) .*; *(?:do|then)\b|.*(?:&&|\|\|)")


def is_command(text: str) -> bool:
    """Only when it clearly is: a sentence run as a command would fail a task that is done."""
    bare = _QUOTED.sub(" _", text).strip()
    if not bare or bare.startswith("`") or bare.lower() == "n/a":
        return False
    first, *rest = bare.split()
    known = bool(_PROGRAMS.fullmatch(first))
    if not known and re.fullmatch(r"[A-Z][a-z]*:?|run|check|see|open", first):
        return False
    if _COMPOUND.match(bare):
        return True
    if _ENGLISH.search(bare):
        return False
    return known or bool(_SHELL.search(bare)) or any(map(_PATH.fullmatch, [first, *rest[:2]]))
