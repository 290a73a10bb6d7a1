"""The one question that a run may ask at its start."""

import os
import re
import sys

import click

from treadle.config.options import Options
from treadle.core.text import one_line
from treadle.sources import discover
from treadle.store.project import Project

_NOT = r"(?:please )?(?:no|not|never|do not|don['’]?t|without|sin)(?: \w+){0,2}?"
_NO = rf"(?:--)?{_NOT}[ -]commits?|no|n"
_YES = r"(?:--|con |with )?commits?|yes|y|s[ií]"
_POLICY = rf"(?:(?P<no>{_NO})|{_YES})"
_GAP = r"[\s,;]+"


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask_for_missing(project: Project, missing: list[str]) -> Options:
    """What a person at a terminal supplies of `missing`. Without one, nothing."""
    if not missing or not at_terminal():
        return {}
    found = discover(project.root)[:9] if "source" in missing else []
    found = [os.path.relpath(project.root / name, project.cwd) for name in found]
    if found:
        listed = (f"  {number}. {one_line(name)}" for number, name in enumerate(found, 1))
        click.echo("\n".join(["Backlogs found here:", *listed]), err=True)
    example = "1" if found else "TODO.md"
    if "source" not in missing:
        question = 'Commit after each task? ("commit" or "no commit")'
    elif "commit" not in missing:
        question = f'Which backlog? (for example "{example}")'
    else:
        replies = f'"{example} commit" or "{example} no commit"'
        question = f"Which backlog, and commit after each task? ({replies})"
    return parse_reply(click.prompt(question, err=True), missing, found)


def parse_reply(reply: str, missing: list[str], found: list[str]) -> Options:
    answers: Options = {}
    rest = reply.strip()
    if "commit" in missing:
        said = re.search(rf"(?:^|{_GAP}){_POLICY}\.?$", rest, re.I) or re.match(
            rf"{_POLICY}{_GAP}", rest, re.I
        )
        if said:
            answers["commit"] = not said["no"]
            rest = rest[: said.start()] + rest[said.end() :]
    if "source" in missing:
        rest = rest.strip("\"'")
        numbered = {str(number): name for number, name in enumerate(found, 1)}
        if source := numbered.get(rest, rest) or (found[0] if len(found) == 1 else ""):
            answers["source"] = source
    return answers
