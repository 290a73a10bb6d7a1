"""This module turns the rows of `config.option_table` into the flags of a command."""

from collections.abc import Callable
from typing import Any

import click

from treadle.agents import KNOWN
from treadle.config import option_values
from treadle.config.option_table import OPTIONS, Option
from treadle.config.options import Options, check
from treadle.core.policy import Policy

item = click.option(
    "--item", default="", metavar="ID", help="Report the outcome to this item of the tracker."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def of(command: str, *, show_defaults: bool = True) -> Callable[[click.Command], click.Command]:
    """Return a decorator that adds the flags of all the options that this command takes."""

    def add(decorated: click.Command) -> click.Command:
        decorated.params[:0] = [
            _flag(option, _help(option, command if show_defaults else None))
            for option in OPTIONS.values()
            if command in option.commands and option.flag.startswith("--")
        ]
        return decorated

    return add


def _flag(option: Option, help: str) -> click.Option:
    """Return the option's flag. One that is left out is None, so that treadle.toml can set it."""
    flag, _, metavar = option.flag.partition(" ")
    if option.check is option_values.boolean:
        return click.Option([flag, option.key], is_flag=True, default=None, help=help)
    return click.Option(
        [flag, option.key],
        type=click.Choice(option.choices) if option.choices else option.number,
        multiple=option.repeatable,
        metavar=metavar or None,
        help=help,
    )


def _help(option: Option, command: str | None) -> str:
    text = option.help.replace("{agents}", ", ".join([*KNOWN, "acp:COMMAND"]))
    if option.repeatable:
        text += " It may be repeated."
    default = _default(option, command) if command else ""
    if default:
        text += f" Default: {default}."
    return text


def _default(option: Option, command: str) -> str:
    """Return the words for the option's default, or nothing if it is simply off."""
    if command in option.default_help:
        return option.default_help[command]
    if command in option.defaults:
        default = option.defaults[command]
    else:
        default = getattr(Policy(), option.key) or None
    if isinstance(default, bool):
        return option.flag.split("/")[0 if default else -1]
    return "" if default is None else str(default)


def given(flags: dict[str, Any]) -> Options:
    """Return the checked options that were on the command line."""
    present = {key: value for key, value in flags.items() if value not in (None, ())}
    return check(present, lambda key: OPTIONS[key].name)
