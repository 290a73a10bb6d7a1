"""This module reads `.loop/config.json` as options, and the files in `.loop/rubrics` as rubrics.

Other tools also keep a `.loop/config.json`. A file that does not look like ours is ignored.
"""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from treadle.config.options import Options, check, read_text
from treadle.core.errors import TreadleError
from treadle.core.plan import closest_hint
from treadle.core.policy import DEFAULT_RUBRIC, Rubric

FILE = ".loop/config.json"
RUBRICS = ".loop/rubrics"
DEFAULT_RETRIES = 3
_KEYS = {"gates", "rubrics", "maxRetries", "autonomy", "backlog"}
_TYPE_NAMES = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}
# A rubric may have this heading in English or in Korean.
_CRITERIA_HEADING = re.compile(r"^(#+) +(?:Criteria|기준)\b.*$", re.MULTILINE | re.IGNORECASE)


def _read_config(root: Path) -> dict[str, Any] | None:
    """Return the file's content, or None if it does not exist or belongs to another tool."""
    if not (root / FILE).exists():
        return None
    try:
        config = json.loads(read_text(root, FILE))
    except json.JSONDecodeError as error:
        raise TreadleError(f"{FILE}:{error.lineno}: {error.msg}", "Fix its JSON.") from error
    except RecursionError:
        raise TreadleError(f"{FILE} is nested too deeply", "Fix its JSON.") from None
    if not isinstance(config, dict) or isinstance(config.get("gates"), dict):
        return None
    if config and _KEYS.isdisjoint(config):
        return None
    return config


def is_present(root: Path) -> bool:
    return _read_config(root) is not None


def read_file(root: Path) -> Options:
    """Return the options that `.loop/config.json` sets. The file need not exist."""
    config = _read_config(root)
    if config is None:
        return {}
    value = partial(_value, config)
    source = _source(config)
    retries = value("maxRetries", int)
    settings = {
        "source": source,
        "gates": value("gates", list),
        "attempts": None if retries is None else 1 + retries,
        "commit": value("autonomy.commit", bool),
        "max_failures": value("autonomy.maxConsecutiveFails", int),
        "writeback": value("backlog.writeback", str),
    }
    return check(settings, lambda key: FILE) | {
        "rubric_globs": tuple(map(_rubric_rule, value("rubrics", list) or ())),
        "report_command": value("backlog.report", str) or "",
        "pr_command": value("pr", str) or "",
        "pr_base": value("backlog.base", str) or "",
    }


def _value(config: dict[str, Any], path: str, expected: type[Any]) -> Any:
    """Return the value at a dotted path such as "backlog.file", or None if it is not set."""
    value: Any = config
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    if value is not None and (type(value) is not expected or (expected is int and value < 0)):
        raise TreadleError(f"{FILE}: {path} is {value!r}", f"Give {_TYPE_NAMES[expected]}.")
    return value


def _source(config: dict[str, Any]) -> str | None:
    """Return the backlog as a source's name. It is a file, a section of one, or a command."""
    file: str | None = _value(config, "backlog.file", str)
    section = _value(config, "backlog.section", str)
    if list_command := _value(config, "backlog.list", str):
        prefers_file = file and _value(config, "backlog.source", str) in (None, "file")
        if not prefers_file:
            return f"cmd:{list_command}"
    if file and section:
        return f"{file}#{section.lstrip('# ')}"
    return file or None


def _rubric_rule(entry: object) -> tuple[str, str]:
    """Return the glob and the rubric's name from one entry of `rubrics`."""
    match entry:
        case {"glob": str(glob), "rubric": str(name)} if glob.strip() and name.strip():
            return glob, name
    raise TreadleError(
        f"{FILE}: {json.dumps(entry)[:100]} in rubrics is not a rule",
        'Write each as {"glob": "src/**", "rubric": "code"}.',
    )


def rubrics(root: Path, names: set[str]) -> dict[str, Rubric]:
    """Read the named rubrics. The one called `default` is built in, unless a file replaces it."""
    present = {path.stem for path in (root / RUBRICS).glob("*.md")}
    if missing := names - present - {DEFAULT_RUBRIC}:
        name = min(missing)
        raise TreadleError(
            f'{RUBRICS}/{name}.md: there is no rubric "{name}"',
            f"{closest_hint(name, present)}Write that file; `treadle init` makes examples.",
        )
    return {name: _read_rubric(root, name) for name in sorted((names | {DEFAULT_RUBRIC}) & present)}


def _read_rubric(root: Path, name: str) -> Rubric:
    place = f"{RUBRICS}/{name}.md"
    text = read_text(root, place).replace("\r\n", "\n")
    frontmatter = re.match(r"\s*---\n(.*?\n)??---[ \t]*(?:\n|$)", text, re.DOTALL)
    body = text[frontmatter.end() :] if frontmatter else text
    if not body.strip():
        raise TreadleError(f"{place} has no criteria", "List them under `## Criteria`.")
    fields = _parse_frontmatter(frontmatter[1], place) if frontmatter and frontmatter[1] else {}
    gates, retries = fields.get("gates", ""), fields.get("max_retries", "")
    if retries != "" and not (isinstance(retries, str) and re.fullmatch(r"[0-9]{1,4}", retries)):
        raise TreadleError(f"{place}: max_retries is {retries!r}", "Give a whole number.")
    return Rubric(
        name,
        text,
        criteria=_count_criteria(body),
        gates=None if gates == "" else check({"gates": gates}, lambda key: place)["gates"],
        max_retries=int(retries) if retries else None,
    )


def _parse_frontmatter(text: str, place: str) -> dict[str, Any]:
    import yaml  # It is slow to load, and most runs have no rubric.

    try:
        fields = yaml.load(text, yaml.BaseLoader)  # Every scalar stays text.
    except (yaml.YAMLError, RecursionError) as error:
        # The parser counts lines from 0, and does not see the "---" on the first line.
        line = 2 + getattr(getattr(error, "problem_mark", None), "line", 0)
        problem = getattr(error, "problem", "it cannot be read")
        raise TreadleError(f"{place}:{line}: invalid YAML: {problem}", "Fix that line.") from error
    return fields if isinstance(fields, dict) else {}


def _count_criteria(body: str) -> int:
    """Count the numbered items under the Criteria heading. A rubric in free form has none."""
    import pyromark  # Like the YAML parser, it is loaded only for a run that has a rubric.

    heading = _CRITERIA_HEADING.search(body)
    if not heading:
        return 0
    next_heading = rf"^#{{1,{len(heading[1])}}} "
    section = re.split(next_heading, body[heading.end() :], flags=re.MULTILINE)[0]
    open_lists: list[str] = []
    count = 0
    for event in pyromark.events(section):
        match event:
            case {"Start": {"List": first_number}}:
                open_lists.append("bulleted" if first_number is None else "numbered")
            case {"End": {"List": _}}:
                open_lists.pop()
            case {"Start": "Item"} if open_lists == ["numbered"]:
                count += 1
    return count
