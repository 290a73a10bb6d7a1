"""A run needs a backlog and a commit policy. At a terminal, it asks for whichever is missing.

Both are asked for in one question, and the reply is free text such as "TODO.md, no commits".
"""

import os
import re
import sys

import click

from treadle.config.options import Options
from treadle.core.text import one_line
from treadle.sources import discover
from treadle.store.project import Project

# These match the part of a reply that says whether to commit, in English or in Spanish.
_NEGATION = r"(?:please )?(?:no|not|never|do not|don['’]?t|without|sin)(?: \w+){0,2}?"
_NO = rf"(?:--)?{_NEGATION}[ -]commits?|no|n"
_YES = r"(?:--|con |with )?commits?|yes|y|s[ií]"
_POLICY = rf"(?:(?P<no>{_NO})|{_YES})"
_SEPARATOR = r"[\s,;]+"
_POLICY_AT_END = rf"(?:^|{_SEPARATOR}){_POLICY}\.?$"
_POLICY_AT_START = rf"^{_POLICY}{_SEPARATOR}"


def at_terminal() -> bool:
    """Tell whether a person can see a question and type the answer."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def ask_for_missing(project: Project, missing: list[str]) -> Options:
    """Ask for the `missing` options, and return those that the reply gives.

    Without a terminal, nothing is asked and nothing is returned.
    """
    if not missing or not at_terminal():
        return {}
    backlogs = []
    if "source" in missing:
        names = discover(project.root)[:9]
        backlogs = [os.path.relpath(project.root / name, project.cwd) for name in names]
    if backlogs:
        click.echo("These backlogs were found here:", err=True)
    for number, name in enumerate(backlogs, 1):
        click.echo(f"  {number}. {one_line(name)}", err=True)
    reply = click.prompt(_question(missing, backlogs), err=True)
    return parse_reply(reply, missing, backlogs)


def _question(missing: list[str], backlogs: list[str]) -> str:
    if "source" not in missing:
        return 'Should Treadle commit after each task? Type "commit" or "no commit"'
    how_to_name = "its number or its path" if backlogs else "its path"
    if "commit" not in missing:
        return f"Which backlog should Treadle work through? Type {how_to_name}"
    example = one_line(backlogs[0]) if backlogs else "TODO.md"
    return (
        "Which backlog should Treadle work through, and should it commit after each task?\n"
        f'Name the backlog by {how_to_name}, and add "commit" or "no commit".\n'
        f'For example, type "{example}, commit"'
    )


def parse_reply(reply: str, missing: list[str], backlogs: list[str]) -> Options:
    """Return the options that the reply gives. A number stands for one of the `backlogs`."""
    answers: Options = {}
    rest = reply.strip()
    if "commit" in missing:
        match = re.search(_POLICY_AT_END, rest, re.I) or re.search(_POLICY_AT_START, rest, re.I)
        if match:
            answers["commit"] = not match["no"]
            rest = rest[: match.start()] + rest[match.end() :]
    if "source" in missing:
        rest = rest.strip("\"'")
        numbered = {str(number): name for number, name in enumerate(backlogs, 1)}
        if rest:
            answers["source"] = numbered.get(rest, rest)
        elif len(backlogs) == 1:
            answers["source"] = backlogs[0]
    return answers
