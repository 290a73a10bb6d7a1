"""This module writes the commands that Treadle suggests, so that a person can paste them."""

import shlex


def id_argument(*task_ids: str) -> str:
    """Return the ids as a command's arguments. No option may follow them."""
    looks_like_option = any(task_id.startswith("-") for task_id in task_ids)
    return f"{'-- ' if looks_like_option else ''}{shlex.join(task_ids)}"


def answer_command(task_id: str) -> str:
    return f'treadle answer {id_argument(task_id)} "TEXT"'
