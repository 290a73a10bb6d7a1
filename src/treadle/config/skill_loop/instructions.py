"""Finding a skill's text. Each CLI reads only its own folders, so Treadle reads them all."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.core.script import Skill
from treadle.sources.text.document import decode

MAX_BYTES = 500_000
_SKILLS = ("skills", "skill")
_COMMANDS = (
    "commands/{}.md",
    "command/{}.md",
    "prompts/{}.md",
    "prompts/{}.prompt.md",
    "commands/{}.toml",
)
_VENDORS = ("claude", "agents", "codex", "opencode", "cursor", "gemini", "github")
# The CLIs that act on a leading /name, and where in their own folder they look for it.
_OWN_COMMANDS = {
    "claude": ("skills/{}/SKILL.md", "commands/{}.md"),
    "cursor": ("skills/{}/SKILL.md", "commands/{}.md"),
    "gemini": ("commands/{}.toml",),
}
_HIDDEN = re.compile(r"^user-invocable:\W*false", re.MULTILINE | re.IGNORECASE)
_HIDING = ("--bare", "--setting-sources", "--disable-slash-commands")
_HEADER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)


class SkillFinder:
    """Beside the flow's file, where the user stands, up to the project's root, and at home."""

    def __init__(self, beside: Path, cwd: Path, root: Path) -> None:
        above = (up for at in (beside, cwd) for up in at.parents if up.is_relative_to(root))
        self._beside = beside
        self._project = list(dict.fromkeys((beside, cwd, *above, root)))

    def find(self, name: str, agent: str) -> Path | None:
        """The nearest; at one distance, the one that `agent` would itself have read."""
        if name.startswith("/") or ".." in re.split("[/:]", name):
            return None
        for folders in self._folders(agent):
            for path in _candidates(folders, name):
                if os.path.isfile(path):
                    return path
        return None

    def _folders(self, agent: str) -> Iterator[list[Path]]:
        first = (agent, "claude" if agent == "opencode" else "agents")
        vendors = list(dict.fromkeys((*first, *_VENDORS)))
        for place in self._project:
            yield [place / f".{vendor}" for vendor in vendors]
        yield [self._beside]
        yield [folder for vendor in vendors for folder in _at_home(vendor)]


def _at_home(vendor: str) -> list[Path]:
    """First the folder that the vendor's CLI reads."""
    home = Path(os.path.expanduser("~"))
    moved = {
        "claude": os.environ.get("CLAUDE_CONFIG_DIR"),
        "codex": os.environ.get("CODEX_HOME"),
        "opencode": Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "opencode"),
        "github": home / ".copilot",
    }
    return [Path(folder) for folder in (moved.get(vendor), home / f".{vendor}") if folder]


def command_folder(skill: Skill, path: Path, root: Path) -> str:
    """See `Skill.command_in`. `path` is where the skill was found."""
    agent, args = skill.runtime.agent.name, skill.runtime.args
    if agent not in _OWN_COMMANDS:
        return "."
    header = _HEADER.match(_text(path))
    if (header and _HIDDEN.search(header[0])) or any(arg.startswith(_HIDING) for arg in args):
        return ""
    for form in _OWN_COMMANDS[agent]:
        inside = Path(form.format(skill.name.replace(":", "/")))
        if path == _at_home(agent)[0] / inside:
            return "."
        for place in path.parents:
            if path == place / f".{agent}" / inside and place.is_relative_to(root):
                return place.relative_to(root).as_posix()
    return ""


def _candidates(folders: list[Path], name: str) -> Iterator[Path]:
    folders = list(filter(os.path.isdir, folders))
    for folder in folders:
        yield from (folder / kind / name / "SKILL.md" for kind in _SKILLS)
        yield from (folder / form.format(name.replace(":", "/")) for form in _COMMANDS)
    # A skill also goes by the name in its header, whatever its folder is called.
    named = re.compile(rf"""^name:\s*["']?{re.escape(name)}["']?\s*$""", re.MULTILINE)
    for path in (
        p for f in folders for kind in _SKILLS for p in sorted(f.glob(f"{kind}/*/SKILL.md"))
    ):
        try:
            header = _HEADER.match(_text(path))
        except TreadleError:
            continue  # It may be nothing to do with this flow.
        if header and named.search(header[0]):
            yield path


def _text(path: Path) -> str:
    try:
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise TreadleError(
                f"{path}: is not a file of under 500 kB",
                "Move the detail to files that the skill refers to.",
            )
        return decode(path.read_bytes(), str(path)).text.replace("\r\n", "\n")
    except OSError as error:
        raise TreadleError(
            f"{path}: cannot be read: {error.strerror}", "Check that you may read it."
        ) from error


def read(path: Path) -> str:
    """The instructions, without the header that is meant for a CLI, unless that is all."""
    text = _text(path)
    if path.suffix == ".toml":
        try:
            return str(tomllib.loads(text).get("prompt", "")).replace("{{args}}", "$ARGUMENTS")
        except tomllib.TOMLDecodeError as error:
            raise TreadleError(f"{path}: invalid TOML: {error}", "Fix that line.") from error
    header = _HEADER.match(text)
    return (header and text[header.end() :].strip()) or text.strip()
