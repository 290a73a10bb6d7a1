"""These helpers read and build the command-line arguments of an agent's CLI.

An option is a list of words: one that starts with a dash, and the values that follow it.
"""

from collections.abc import Collection, Iterable, Sequence


def group(args: Sequence[str]) -> list[list[str]]:
    """Split `args` into options."""
    options: list[list[str]] = []
    for arg in args:
        if arg.startswith("-") or not options:
            options.append([])
        options[-1].append(arg)
    return options


def flatten(options: Iterable[Sequence[str]]) -> list[str]:
    """Join `options` into one list of arguments."""
    return [word for option in options for word in option]


def name(option: Sequence[str]) -> str:
    """Return the option's name, such as `--model` for `--model=x`, or `-m` for `-mx`."""
    word = option[0]
    return word.partition("=")[0] if word.startswith("--") else word[:2]


def value(option: Sequence[str]) -> str:
    """Return the option's value, whether it is attached to the name or follows it."""
    attached = option[0].removeprefix(name(option)).removeprefix("=")
    return attached or " ".join(option[1:])


def last_value(args: Sequence[str], *names: str) -> str:
    """Return the value of the last option that has one of `names`, or "" if there is none."""
    for option in reversed(group(args)):
        if name(option) in names:
            return value(option)
    return ""


def has(args: Sequence[str], *names: str) -> bool:
    return any(name(option) in names for option in group(args))


def select(args: Sequence[str], names: Collection[str]) -> list[str]:
    """Return only the options that have one of `names`, with their values."""
    return flatten(option for option in group(args) if name(option) in names)


def without(args: Sequence[str], names: Collection[str]) -> list[str]:
    """Return all but the options that have one of `names`."""
    return flatten(option for option in group(args) if name(option) not in names)


def flag(option: str, text: str) -> list[str]:
    """Return the arguments that set `option` to `text`, or none if `text` is empty."""
    if text.startswith("-"):  # As a word of its own, it would be taken for another option.
        return [f"{option}={text}"]
    return [option, text] if text else []
