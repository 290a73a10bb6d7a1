"""`skill-loop.yml`, in any of its three dialects, as a Script."""

from pathlib import Path

from msgspec.structs import replace

from treadle.config.skill_loop import instructions
from treadle.config.skill_loop.dialects import read_script
from treadle.config.skill_loop.yaml_reader import YamlReader
from treadle.core.errors import TreadleError
from treadle.core.plan import nearest
from treadle.core.script import Script
from treadle.core.text import valid
from treadle.sources.files.disk import shown

SCHEMA = Path(__file__).with_name("schema.json")


def load(path: Path, root: Path, cwd: Path, entry: str | None = None) -> tuple[Script, list[str]]:
    """The script with its skills' text, and warnings. `entry` overrides the first skill."""
    reader = YamlReader(path, shown(path, root))
    script = usual = read_script(reader)
    if entry and entry not in script.skills:
        raise TreadleError(
            f'{shown(path, root)} has no skill "{entry}"',
            f"{nearest(entry, script.skills)}Give --entrypoint one of: {', '.join(script.skills)}",
        )
    script = replace(script, entry=entry or script.entry)
    _warn_of_shape(reader, script, usual)
    finder = instructions.SkillFinder(path.parent, cwd, root)
    skills, reachable = {}, set(script.reachable())
    for name, skill in script.skills.items():
        if found := finder.find(name, skill.runtime.agent.name):
            skill = replace(
                skill,
                text=instructions.read(found),
                path=valid(shown(found, root)),
                command_in=valid(instructions.command_folder(skill, found, root)),
            )
        elif name in reachable:
            reader.warn(
                reader.top.get("skills").get(name),
                f'the skill "{name}" was found nowhere, so its agent gets only its name. '
                f"Write .claude/skills/{name}/SKILL.md",
            )
        skills[name] = skill
    return replace(script, skills=skills), reader.warnings()


def _warn_of_shape(reader: YamlReader, script: Script, usual: Script) -> None:
    """`usual` starts where the file says."""
    nodes = reader.top.get("skills")
    used = {*script.reachable(), *usual.reachable()}
    for name in script.skills.keys() - used:
        reader.warn(nodes.get(name), f'no route from "{usual.entry}" leads to "{name}".')
    for name in script.endless():
        reader.warn(nodes.get(name), f'no route from "{name}" leads to an end.')
