"""`.loop/config.json` and its rubrics, as options and core values."""

import json
import re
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
_CRITERIA = re.compile(r"^(#+) +(?:Criteria|기준)\b.*$", re.MULTILINE | re.IGNORECASE)


def _table(root: Path) -> dict[str, Any] | None:
    """None if there is no such file, or if it is another tool's."""
    if not (root / FILE).exists():
        return None
    try:
        table = json.loads(read_text(root, FILE))
    except json.JSONDecodeError as error:
        raise TreadleError(f"{FILE}:{error.lineno}: {error.msg}", "Fix its JSON.") from error
    except RecursionError:
        raise TreadleError(f"{FILE} is nested too deeply", "Fix its JSON.") from None
    ours = isinstance(table, dict) and (not table or _KEYS & table.keys())
    return table if ours and not isinstance(table.get("gates"), dict) else None


def is_present(root: Path) -> bool:
    return _table(root) is not None


def read_file(root: Path) -> Options:
    if (table := _table(root)) is None:
        return {}

    def value(path: str, kind: type[Any]) -> Any:
        found: Any = table
        for key in path.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        if found is not None and (type(found) is not kind or (kind is int and found < 0)):
            wanted = {str: "text", int: "a whole number", bool: "true or false", list: "a list"}
            raise TreadleError(f"{FILE}: {path} is {found!r}", f"Give {wanted[kind]}.")
        return found

    source, section = value("backlog.file", str), value("backlog.section", str)
    if (listing := value("backlog.list", str)) and not (
        source and value("backlog.source", str) in (None, "file")
    ):
        source = f"cmd:{listing}"
    elif source and section:
        source = f"{source}#{section.lstrip('# ')}"
    retries = value("maxRetries", int)
    settings = {
        "source": source or None,
        "gates": value("gates", list),
        "attempts": None if retries is None else 1 + retries,
        "commit": value("autonomy.commit", bool),
        "max_failures": value("autonomy.maxConsecutiveFails", int),
        "writeback": value("backlog.writeback", str),
    }
    return check(settings, lambda key: FILE) | {
        "rubric_globs": tuple(map(_glob, value("rubrics", list) or ())),
        "report_command": value("backlog.report", str) or "",
        "pr_command": value("pr", str) or "",
        "pr_base": value("backlog.base", str) or "",
    }


def _glob(entry: object) -> tuple[str, str]:
    match entry:
        case {"glob": str(glob), "rubric": str(name)} if glob.strip() and name.strip():
            return glob, name
    raise TreadleError(
        f"{FILE}: {json.dumps(entry)[:100]} in rubrics is not a rule",
        'Write each as {"glob": "src/**", "rubric": "code"}.',
    )


def rubrics(root: Path, names: set[str]) -> dict[str, Rubric]:
    """The named rubrics. `default` is built in, unless a file has that name."""
    present = {path.stem for path in (root / RUBRICS).glob("*.md")}
    for name in sorted(names - present - {DEFAULT_RUBRIC}):
        raise TreadleError(
            f'{RUBRICS}/{name}.md: there is no rubric "{name}"',
            f"{closest_hint(name, present)}Write that file; `treadle init` makes examples.",
        )
    return {name: _rubric(root, name) for name in sorted((names | {DEFAULT_RUBRIC}) & present)}


def _rubric(root: Path, name: str) -> Rubric:
    place = f"{RUBRICS}/{name}.md"
    text = read_text(root, place).replace("\r\n", "\n")
    front = re.match(r"\s*---\n(.*?\n)??---[ \t]*(?:\n|$)", text, re.DOTALL)
    body = text[front.end() :] if front else text
    if not body.strip():
        raise TreadleError(f"{place} has no criteria", "List them under `## Criteria`.")
    fields = _frontmatter(front[1], place) if front and front[1] else {}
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


def _frontmatter(text: str, place: str) -> dict[str, Any]:
    import yaml

    try:
        fields = yaml.load(text, yaml.BaseLoader)  # Every scalar stays text.
    except (yaml.YAMLError, RecursionError) as error:
        line = 2 + getattr(getattr(error, "problem_mark", None), "line", 0)
        problem = getattr(error, "problem", "it cannot be read")
        raise TreadleError(f"{place}:{line}: invalid YAML: {problem}", "Fix that line.") from error
    return fields if isinstance(fields, dict) else {}


def _count_criteria(body: str) -> int:
    """0 for a rubric in free form."""
    import pyromark

    if not (heading := _CRITERIA.search(body)):
        return 0
    section = re.split(rf"^#{{1,{len(heading[1])}}} ", body[heading.end() :], flags=re.MULTILINE)[0]
    lists: list[bool] = []
    count = 0
    for event in pyromark.events(section):
        match event:
            case {"Start": {"List": first}}:
                lists.append(first is not None)
            case {"End": {"List": _}}:
                lists.pop()
            case {"Start": "Item"}:
                count += lists == [True]
    return count
