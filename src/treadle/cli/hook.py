import json
import sys

import click

from treadle.commands import stop_hook


@click.group()
def hook() -> None:
    """Entry points for agents' hooks. `treadle init --skills` installs them."""


@hook.command()
def stop() -> None:
    """Claude Code's Stop hook: hold the agent while its grading cycle is open."""
    piped = sys.stdin is not None and not sys.stdin.isatty()
    if answer := stop_hook.answer(sys.stdin.buffer.read() if piped else b""):
        click.echo(json.dumps(answer))
