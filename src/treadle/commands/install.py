"""Putting Treadle inside a project's agents: three skills, and Claude Code's Stop hook."""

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
# In JSON, however it is launched: by a path, in quotes, or with its arguments in a list.
_OUR_HOOK = re.compile(r"treadle\W+(?:args\W+)?hook\W+stop\b")


@dataclass
class Installation:
    writes: dict[str, bytes] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    """Skills that are the user's own."""


def prepare(root: Path) -> Installation:
    """Only reads, so that settings which cannot be used stop `init` before it has written."""
    wanted = Installation()
    for skill in SKILLS:
        text = (Path(__file__).parent / "skills" / f"{skill}.md").read_text(encoding="utf-8")
        for name in (f"{folder}/{skill}/SKILL.md" for folder in FOLDERS):
            installed = _unedited(root / name) if os.path.lexists(root / name) else ""
            if installed is None:
                wanted.kept.append(name)
            elif installed != text:
                wanted.writes[name] = stamped(text).encode()
    if settings := _with_hook(root / SETTINGS):
        wanted.writes[SETTINGS] = settings
    return wanted


def install(root: Path) -> Installation:
    wanted = prepare(root)
    for name, data in wanted.writes.items():
        (root / name).parent.resolve().mkdir(parents=True, exist_ok=True)
        write_atomically(root / name, data)
    return wanted


def stamped(text: str) -> str:
    return text + _STAMP.format(_digest(text))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _unedited(path: Path) -> str | None:
    """The skill's text, if it is as some release of Treadle wrote it."""
    found = path.is_file() and _STAMPED.fullmatch(path.read_text("utf-8", errors="replace"))
    return found[1] if found and found[2] == _digest(found[1]) else None


def _with_hook(path: Path) -> bytes | None:
    """The settings with the hook added, laid out as they were. None if they have it."""
    try:
        text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
        settings = json.loads(text) if text.strip() else {}
        groups = _stop_hooks(settings)
    except (ValueError, RecursionError) as error:
        raise TreadleError(
            f"{SETTINGS}: {error}", "Nothing was written. Fix it, and run the command again."
        ) from error
    if _OUR_HOOK.search(json.dumps(groups)):
        return None
    groups.append({"hooks": [{"type": "command", "command": HOOK}]})
    indent = re.search(r"^[ \t]+", text, re.M)
    laid_out = json.dumps(settings, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    end = "\r\n" if "\r\n" in text else "\n"
    return laid_out.replace("\n", end).encode(errors="backslashreplace")


def _stop_hooks(settings: Any) -> list[Any]:
    if not isinstance(settings, dict):
        raise ValueError("it is not a JSON object")
    if not isinstance(hooks := settings.setdefault("hooks", {}), dict):
        raise ValueError('"hooks" is not an object')
    if not isinstance(groups := hooks.setdefault("Stop", []), list):
        raise ValueError('"hooks.Stop" is not a list')
    return groups
