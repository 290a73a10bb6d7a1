"""This module checks options, whether they come from flags, keyword arguments or treadle.toml."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from treadle.config.option_table import OPTIONS
from treadle.core.errors import TreadleError
from treadle.core.plan import closest_hint
from treadle.core.policy import Policy
from treadle.system.encoding import decode

FILE = "treadle.toml"
Options = dict[str, Any]
"""These are checked values by key, ready to be fields of a Policy."""

# An option may be written as its key or as its flag, so both `gates` and `gate` work.
_KEYS = {
    **{option.name.lstrip("-").replace("-", "_").lower(): key for key, option in OPTIONS.items()},
    **{key: key for key in OPTIONS},
    "protects": "protect",
}


def key_of(written: str) -> str | None:
    """Return the key of the option that has this spelling, if there is one."""
    return _KEYS.get(written.replace("-", "_"))


def check(given: Mapping[str, object], place: Callable[[str], str]) -> Options:
    """Return the checked options. `place` says where a key was written, for the error."""
    options: Options = {}
    first_spellings: dict[str, str] = {}
    for written, value in given.items():
        key = key_of(written)
        if key is None:
            hint = closest_hint(written.replace("-", "_"), OPTIONS)
            raise TreadleError(
                f'{place(written)}: unknown option "{written}"', f"{hint}See: treadle run --help"
            )
        if value is None:
            continue
        if key == "verifier" and value is False:
            key, value = "no_verifier", True
        try:
            checked = OPTIONS[key].check(value)
        except ValueError as wanted:
            if isinstance(value, tuple):  # The command line has given a repeatable option.
                value = value[0] if len(value) == 1 else list(value)
            raise TreadleError(
                f"{place(written)}: {value!r} is not a valid value for {written}", f"Give {wanted}."
            ) from None
        first = first_spellings.setdefault(key, written)
        if options.setdefault(key, checked) != checked:
            raise TreadleError(
                f'{place(written)}: "{first}" and "{written}" are the same option',
                "Keep only one of them.",
            )
    implied = (OPTIONS[key].implies for key, value in options.items() if value)
    return dict.fromkeys(filter(None, implied), True) | options


def defaults_of(command: str) -> Options:
    """Return the defaults in which this command differs from `Policy`."""
    return {key: row.defaults[command] for key, row in OPTIONS.items() if command in row.defaults}


def applicable(configured: Options, command: str) -> Options:
    """Leave out the options that are not for this command, since all commands share the file."""

    def applies(key: str) -> bool:
        option = OPTIONS.get(key)
        return option is None or (
            command in option.commands and command not in option.not_from_file
        )

    return {key: value for key, value in configured.items() if applies(key)}


def without_effect(keys: Iterable[str], policy: Policy) -> dict[str, TreadleError]:
    """Return an error for each of these options that is not the default, but has no effect."""
    errors = {}
    for key in keys:
        option = OPTIONS[key]
        is_set = getattr(policy, key) != getattr(Policy(), key)
        if option.needs and is_set and not option.needs.holds(policy):
            errors[key] = TreadleError(
                f"{option.name} has no effect {option.needs.otherwise}",
                f"Add {option.needs.remedy}, or leave out {option.name}.",
            )
    return errors


def refuse_without_effect(keys: Iterable[str], policy: Policy) -> None:
    if errors := without_effect(keys, policy):
        raise next(iter(errors.values()))


def read_text(root: Path, name: str) -> str:
    try:
        return decode((root / name).read_bytes(), name).text
    except OSError as error:
        raise TreadleError(f"{name}: {error.strerror}", "Make it a readable file.") from error


def read_file(root: Path) -> Options:
    """Return the options in treadle.toml, which need not exist."""
    if not (root / FILE).exists():
        return {}
    import tomllib  # This takes a few milliseconds, which a project without the file is spared.

    text = read_text(root, FILE)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise TreadleError(f"{FILE}: {error}", "Fix that line.") from error

    def place(key: str) -> str:
        match = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        if match is None:
            return FILE
        line = text.count("\n", 0, match.start()) + 1
        return f"{FILE}:{line}"

    return check(table, place)
