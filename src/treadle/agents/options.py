"""The user's own arguments for an agent's CLI, taken as options with their values."""

from collections.abc import Collection, Iterable, Sequence


def group(args: Sequence[str]) -> list[list[str]]:
    options: list[list[str]] = []
    for arg in args:
        if arg.startswith("-") or not options:
            options.append([])
        options[-1].append(arg)
    return options


def name(option: Sequence[str]) -> str:
    """`--model` for `--model=x`, and `-m` for `-mx`."""
    word = option[0]
    return word.partition("=")[0] if word.startswith("--") else word[:2]


def value(option: Sequence[str]) -> str:
    return option[0].removeprefix(name(option)).removeprefix("=") or " ".join(option[1:])


def last_value(args: Sequence[str], *names: str) -> str:
    return next((value(option) for option in reversed(group(args)) if name(option) in names), "")


def has(args: Sequence[str], *names: str) -> bool:
    return any(name(option) in names for option in group(args))


def select(args: Sequence[str], names: Collection[str]) -> list[str]:
    return flatten(option for option in group(args) if name(option) in names)


def flatten(options: Iterable[Sequence[str]]) -> list[str]:
    return [word for option in options for word in option]


def flag(option: str, text: str) -> list[str]:
    """`option` with `text`, or nothing without one. Text that starts with a dash stays a value."""
    if text.startswith("-"):
        return [f"{option}={text}"]
    return [option, text] if text else []
