"""This module finds and reads the instructions of a flow's skills.

Each CLI reads only its own folders. Treadle searches the folders of all of them and puts the text
in the prompt, so that any agent can run any skill.
"""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from treadle.agents import TABLE
from treadle.agents.skill_folders import SkillFolders
from treadle.core.errors import TreadleError
from treadle.core.script import Skill
from treadle.sources.text.document import decode

MAX_BYTES = 500_000
_AGENT_FOLDERS = {agent.name: agent.skill_folders for agent in TABLE}
_SHARED_FOLDERS = SkillFolders(".agents")
_SKILL_SUBFOLDERS = ("skills", "skill")
_COMMAND_FILES = (
    *("commands/{}.md", "command/{}.md", "prompts/{}.md", "prompts/{}.prompt.md"),
    *(pattern for folders in _AGENT_FOLDERS.values() for pattern in folders.commands),
)
"""These are the usual places of a command within a folder, and those that the agents declare."""
_NOT_INVOCABLE = re.compile(r"^user-invocable:\W*false", re.MULTILINE | re.IGNORECASE)
_HEADER = re.compile(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)


class SkillFinder:
    """This class searches for skills, from the nearest place to the farthest.

    The places are the folder of the flow's file, the current folder, the folders above those up
    to the project's root, and the user's home.
    """

    def __init__(self, flow_folder: Path, cwd: Path, root: Path) -> None:
        parents = [
            path for path in (*flow_folder.parents, *cwd.parents) if path.is_relative_to(root)
        ]
        self._flow_folder = flow_folder
        self._places = list(dict.fromkeys((flow_folder, cwd, *parents, root)))

    def find(self, name: str, agent: str) -> Path | None:
        """Return the nearest file for the skill. In each place, `agent`'s folder comes first."""
        if name.startswith("/") or ".." in re.split("[/:]", name):
            return None
        for folders in self._folders_by_place(agent):
            for path in _candidates(folders, name):
                if os.path.isfile(path):
                    return path
        return None

    def _folders_by_place(self, agent: str) -> Iterator[list[Path]]:
        search_order = _search_order(agent)
        for place in self._places:
            yield [place / folders.name for folders in search_order]
        yield [self._flow_folder]
        yield [path for folders in search_order for path in folders.in_home()]


def _search_order(agent: str) -> list[SkillFolders]:
    """Return the folders of every CLI, starting with those that `agent` reads itself."""
    everyone = (_SHARED_FOLDERS, *_AGENT_FOLDERS.values())
    preferred = _AGENT_FOLDERS[agent]
    also_read = [folders for folders in everyone if folders.name in preferred.also_reads]
    return list(dict.fromkeys((preferred, *also_read, *everyone)))


def _candidates(folders: list[Path], name: str) -> Iterator[Path]:
    """Yield the paths in `folders` that may hold the skill, in order of preference."""
    folders = list(filter(os.path.isdir, folders))
    for folder in folders:
        yield from (folder / subfolder / name / "SKILL.md" for subfolder in _SKILL_SUBFOLDERS)
        yield from (folder / _command_path(pattern, name) for pattern in _COMMAND_FILES)
    # A skill can also be found by the name in its header, whatever its folder is called.
    for folder in folders:
        for subfolder in _SKILL_SUBFOLDERS:
            paths = sorted(folder.glob(f"{subfolder}/*/SKILL.md"))
            yield from (path for path in paths if _header_has_name(path, name))


def _command_path(pattern: str, name: str) -> str:
    """Fill in the command's name, in which a colon stands for a subfolder."""
    return pattern.format(name.replace(":", "/"))


def _header_has_name(path: Path, name: str) -> bool:
    try:
        header = _HEADER.match(_text(path))
    except TreadleError:
        return False  # The unreadable file may have nothing to do with this flow.
    if not header:
        return False
    return bool(
        re.search(rf"""^name:\s*["']?{re.escape(name)}["']?\s*$""", header[0], re.MULTILINE)
    )


def command_folder(skill: Skill, path: Path, root: Path) -> str:
    """Return the folder under which a prompt may start with `/name`, or "" if there is none.

    A CLI that acts on slash commands must find the skill at `path` by itself. Otherwise it could
    run a built-in command of the same name. The folder is relative to `root`.
    """
    folders = _AGENT_FOLDERS[skill.runtime.agent.name]
    if not folders.commands:
        return "."
    header = _HEADER.match(_text(path))
    if header and _NOT_INVOCABLE.search(header[0]):
        return ""
    if any(arg.startswith(folders.disabling_options) for arg in skill.runtime.args):
        return ""
    for pattern in folders.commands:
        command = _command_path(pattern, skill.name)
        if path == folders.in_home()[0] / command:
            return "."
        for place in path.parents:
            if path == place / folders.name / command and place.is_relative_to(root):
                return place.relative_to(root).as_posix()
    return ""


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
    """Return the instructions in a file. A header is left out, unless the file has nothing else."""
    text = _text(path)
    if path.suffix == ".toml":
        try:
            return str(tomllib.loads(text).get("prompt", "")).replace("{{args}}", "$ARGUMENTS")
        except tomllib.TOMLDecodeError as error:
            raise TreadleError(f"{path}: invalid TOML: {error}", "Fix that line.") from error
    header = _HEADER.match(text)
    body = text[header.end() :] if header else text
    return body.strip() or text.strip()
