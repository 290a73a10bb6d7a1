"""This module extends the gate's environment variables without losing what the user put there."""

import json
import os
import re

from treadle.test_reports.gate_context import GateContext, read_setting_file

HOOK_VARIABLE = "TREADLE_TEST_HOOK"
"""This tells a hook where to write, and what to remove from the environment of the tests."""

_SEPARATORS = {"PYTHONPATH": os.pathsep, "TOX_OVERRIDE": ";"}
_MAKE_DEFAULT = re.compile(r"\?=[ \t]*[^\s#]")


def extended_variables(run: GateContext, additions: dict[str, str]) -> dict[str, str]:
    """Return the variables that the gate gets in place of, or besides, those of `run.env`."""
    has_default = _make_defaults(run)
    added, variables = {}, {}
    for name, text in additions.items():
        if before := run.env.get(name, ""):
            added[name] = _SEPARATORS.get(name, " ") + text
        elif name in has_default:
            continue
        else:
            added[name] = text
        variables[name] = before + added[name]
    variables[HOOK_VARIABLE] = json.dumps({"folder": str(run.scratch), "added": added})
    return variables


def _make_defaults(run: GateContext) -> set[str]:
    """Return the variables to which the Makefile gives a value only while they are unset."""
    text = read_setting_file(os.path.join(run.cwd, "Makefile"))
    names = set()
    for match in _MAKE_DEFAULT.finditer(text):
        line_start = text.rfind("\n", 0, match.start()) + 1
        names.update(text[line_start : match.start()].split()[-1:])
    return names
