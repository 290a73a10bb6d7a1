"""This module defines `treadle hook`, which agents call and users do not."""

import json
import sys

import click

from treadle.commands import stop_hook


@click.group()
def hook() -> None:
    """Answer an agent's hooks. `treadle init --skills` installs them."""


@hook.command()
def stop() -> None:
    """Keep Claude Code from stopping while a grading cycle is open."""
    piped = sys.stdin is not None and not sys.stdin.isatty()
    payload = sys.stdin.buffer.read() if piped else b""
    if answer := stop_hook.answer(payload):
        click.echo(json.dumps(answer))
