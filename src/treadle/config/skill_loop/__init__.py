"""This package loads a flow from a file in the format of `skill-loop.yml`.

`yaml_reader` parses the file, `dialects` checks it and builds the `Script`, and `instructions`
finds the text of each skill.
"""

import json
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from treadle.config.skill_loop import instructions
from treadle.config.skill_loop.dialects import DEFAULT_RUNTIME, RUNTIMES, read_script
from treadle.config.skill_loop.yaml_reader import YamlReader
from treadle.core.errors import TreadleError
from treadle.core.plan import closest_hint
from treadle.core.script import Script, Skill
from treadle.core.text import replace_undecodable
from treadle.sources.files.disk import shown


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a flow's file. It is `schema.json` with the agents filled in."""
    document: dict[str, Any] = json.loads(Path(__file__).with_name("schema.json").read_bytes())
    runtime = {"enum": [*RUNTIMES, None], "default": DEFAULT_RUNTIME}
    document["definitions"]["agent"]["properties"]["runtime"] = runtime
    return document


def load(path: Path, root: Path, cwd: Path, entry: str | None = None) -> tuple[Script, list[str]]:
    """Return the flow with its skills' text, and the warnings. `entry` sets its first skill."""
    reader = YamlReader(path, shown(path, root))
    script = as_written = read_script(reader)
    if entry and entry not in script.skills:
        raise TreadleError(
            f'{shown(path, root)} has no skill "{entry}"',
            f"{closest_hint(entry, script.skills)}Give --entrypoint one "
            f"of: {', '.join(script.skills)}",
        )
    script = replace(script, entry=entry or script.entry)
    _warn_about_routes(reader, script, as_written)
    skills = _skills_with_text(
        reader, script, instructions.SkillFinder(path.parent, cwd, root), root
    )
    return replace(script, skills=skills), reader.warnings()


def _skills_with_text(
    reader: YamlReader, script: Script, finder: instructions.SkillFinder, root: Path
) -> dict[str, Skill]:
    """Return the skills with their instructions, and warn of reachable ones that have none."""
    skills, reachable = {}, set(script.reachable())
    for name, skill in script.skills.items():
        if path := finder.find(name, skill.runtime.agent.name):
            skill = replace(
                skill,
                text=instructions.read(path),
                path=replace_undecodable(shown(path, root)),
                command_in=replace_undecodable(instructions.command_folder(skill, path, root)),
            )
        elif name in reachable:
            reader.warn(
                reader.top.get("skills").get(name),
                f'the skill "{name}" was found nowhere, so its agent gets only its name. '
                f"Write .claude/skills/{name}/SKILL.md",
            )
        skills[name] = skill
    return skills


def _warn_about_routes(reader: YamlReader, script: Script, as_written: Script) -> None:
    """Warn of skills that no route reaches, and of those from which the flow cannot end.

    `as_written` is the same flow, with the first skill that the file names.
    """
    nodes = reader.top.get("skills")
    used = {*script.reachable(), *as_written.reachable()}
    for name in script.skills.keys() - used:
        reader.warn(nodes.get(name), f'no route from "{as_written.entry}" leads to "{name}".')
    for name in script.endless():
        reader.warn(nodes.get(name), f'no route from "{name}" leads to an end.')
