"""This module writes the commands that Treadle suggests, so that a person can paste them."""

import shlex


def id_argument(task_id: str) -> str:
    """Return the id as a command's argument. No option may follow it."""
    return f"-- {shlex.quote(task_id)}" if task_id.startswith("-") else shlex.quote(task_id)


def answer_command(task_id: str) -> str:
    return f'treadle answer {id_argument(task_id)} "TEXT"'
