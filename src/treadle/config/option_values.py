"""These functions check and convert an option's value.

Each raises ValueError with a phrase that says what is wanted, such as "true or false".
"""

import math
import re
import string
from collections.abc import Callable
from pathlib import Path

from treadle.core.policy import AgentChoice

_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}
_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?)\s*([dhms]?)\s*"


def text(value: object) -> str:
    if not isinstance(value, str | Path) or "\0" in str(value):
        raise ValueError("text")
    return str(value)


def name(value: object) -> str:
    if not text(value).strip():
        raise ValueError("a name")
    return str(value).strip()


def texts(value: object) -> tuple[str, ...]:
    """A single value counts as a list of one. A whole number counts as text, as ids often are."""
    items = value if isinstance(value, list | tuple) else [value]
    if not all(type(item) in (str, int) and str(item).strip() for item in items):
        raise ValueError("a list of texts, none of them empty")
    return tuple(text(str(item)) for item in items)


def boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def whole_number(least: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= 10**9:
            raise ValueError(f"a whole number, {least} or more, and at most a billion")
        return value

    return check


def amount(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError("a number above 0")
    return float(value)


def seconds(value: object) -> float:
    written = str(value).lower()[:40]
    if not re.fullmatch(f"(?:{_NUMBER_AND_UNIT}){{1,4}}", written):
        raise ValueError("seconds, or a duration such as 90m or 1h30m")
    parts = re.findall(_NUMBER_AND_UNIT, written)
    return sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in parts)


def positive_seconds(value: object) -> float:
    duration = seconds(value)
    if not duration:
        raise ValueError("a duration above 0, such as 8h")
    return duration


def one_of(words: tuple[str, ...]) -> Callable[[object], str]:
    def check(value: object) -> str:
        if value not in words:
            raise ValueError(" or ".join(words))
        return str(value)

    return check


def agent(value: object) -> AgentChoice:
    return AgentChoice.parse(name(value))


def agents(value: object) -> tuple[AgentChoice, ...]:
    return tuple(map(AgentChoice.parse, texts(value)))


def agent_args(value: object) -> dict[str, tuple[str, ...]]:
    """Accept a table of lists by agent, or a list of NAME=ARG."""
    if isinstance(value, dict):
        return {agent_name: texts(args) for agent_name, args in value.items()}
    by_agent: dict[str, tuple[str, ...]] = {}
    for item in texts(value):
        agent_name, equals, argument = item.partition("=")
        if not equals or not agent_name.isalnum():
            raise ValueError("NAME=ARG, such as claude=--max-turns=40")
        by_agent[agent_name] = (*by_agent.get(agent_name, ()), argument)
    return by_agent


def commit_template(value: object) -> str:
    wanted = "a template whose only fields are {title}, {id} and {source}"
    try:
        parts = list(string.Formatter().parse(text(value)))
    except ValueError:
        raise ValueError(wanted) from None
    for _, field, format_spec, conversion in parts:
        if field not in (None, "title", "id", "source") or format_spec or conversion:
            raise ValueError(wanted)
    return str(value)


def variable_names(value: object) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[\w*.-]+", item) for item in texts(value)):
        raise ValueError("the name of a variable without its value, such as NPM_TOKEN or AWS_*")
    return texts(value)


def hosts(value: object) -> tuple[str, ...]:
    from treadle.core.hosts import AllowedHost  # Few runs need it.

    return tuple(str(AllowedHost.parse(host)) for host in texts(value))


def command_prefix(value: object) -> str:
    if re.search(r"[;&|]\s*$", text(value)):
        raise ValueError("a command that can be followed by arguments, with no ; & or | at its end")
    return text(value)
