"""This module installs Treadle into a project's agents: three skills, and Claude Code's Stop hook.

Each installed skill ends with a stamp that holds a digest of its text. A later installation updates
the skill only if the digest still matches, so the user's edits are never overwritten.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from treadle.core.errors import TreadleError
from treadle.system.files import write_atomically

SKILLS = ("task-runner-loop", "task-loop", "loop-task")
# Claude Code reads the first, Codex the second, and OpenCode both.
FOLDERS = (".claude/skills", ".agents/skills")
SETTINGS = ".claude/settings.json"
HOOK = "treadle hook stop"

_STAMP = "\n<!-- `treadle init --skills` updates this file, unless you edit it. {} -->\n"
_STAMPED = re.compile(r"(.*)\n<!-- `treadle init --skills`[^\n]* (\w+) -->\n", re.S)
# This matches the hook however it is launched: by a path, in quotes, or with a list of arguments.
_HOOK_IN_JSON = re.compile(r"treadle\W+(?:args\W+)?hook\W+stop\b")


@dataclass
class Installation:
    writes: dict[str, bytes] = field(default_factory=dict)
    """This maps the path of each file that must be written to its content."""
    kept: list[str] = field(default_factory=list)
    """The user wrote or edited the skills at these paths, so they are left alone."""


def prepare(root: Path) -> Installation:
    """Work out what to install, without writing, so that unusable settings stop `init` early."""
    installation = Installation()
    for skill in SKILLS:
        text = (Path(__file__).parent / "skills" / f"{skill}.md").read_text(encoding="utf-8")
        for name in (f"{folder}/{skill}/SKILL.md" for folder in FOLDERS):
            installed = _unedited_text(root / name) if os.path.lexists(root / name) else ""
            if installed is None:
                installation.kept.append(name)
            elif installed != text:
                installation.writes[name] = stamped(text).encode()
    if settings := _settings_with_hook(root / SETTINGS):
        installation.writes[SETTINGS] = settings
    return installation


def install(root: Path) -> Installation:
    installation = prepare(root)
    for name, data in installation.writes.items():
        (root / name).parent.resolve().mkdir(parents=True, exist_ok=True)
        write_atomically(root / name, data)
    return installation


def stamped(text: str) -> str:
    """Return a skill's text with the stamp at its end."""
    return text + _STAMP.format(_digest(text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _unedited_text(path: Path) -> str | None:
    """Return a skill's text without its stamp, or None unless it is just as Treadle wrote it."""
    if not path.is_file():
        return None
    match = _STAMPED.fullmatch(path.read_text("utf-8", errors="replace"))
    if not match:
        return None
    text, digest = match.groups()
    return text if digest == _digest(text) else None


def _settings_with_hook(path: Path) -> bytes | None:
    """Return the settings with the hook added, or None if they already have it.

    The file's indentation and line ends are kept.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        settings = json.loads(text) if text.strip() else {}
        groups = _stop_hooks(settings)
    except (ValueError, RecursionError) as error:
        raise TreadleError(
            f"{SETTINGS}: {error}", "Nothing was written. Fix it, and run the command again."
        ) from error
    if _HOOK_IN_JSON.search(json.dumps(groups)):
        return None
    groups.append({"hooks": [{"type": "command", "command": HOOK}]})
    indent = re.search(r"^[ \t]+", text, re.M)
    formatted = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    newline = "\r\n" if "\r\n" in text else "\n"
    return formatted.replace("\n", newline).encode(errors="backslashreplace")


def _stop_hooks(settings: Any) -> list[Any]:
    """Return the list at `hooks.Stop` in the settings, and add it if it is missing."""
    if not isinstance(settings, dict):
        raise ValueError("the file is not a JSON object")
    hooks = settings.setdefault("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError('"hooks" is not an object')
    groups = hooks.setdefault("Stop", [])
    if not isinstance(groups, list):
        raise ValueError('"hooks.Stop" is not a list')
    return groups
