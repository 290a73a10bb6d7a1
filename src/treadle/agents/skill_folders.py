"""This module lets an agent declare where its CLI keeps skills and slash commands."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class SkillFolders:
    """Flows look for their skills in these folders, whichever agent runs the skill."""

    name: str
    """The folder has this name, such as ".claude", both in a project and in the user's home."""
    user_folder: Callable[[], str | Path | None] = lambda: None
    """This returns the folder that the CLI uses instead of the one in the home, if there is one."""
    also_reads: tuple[str, ...] = ()
    """The CLI reads these folders of other CLIs too, so they are searched next."""
    commands: tuple[str, ...] = ()
    """If the CLI acts on a prompt that starts with /NAME, it looks for these files in its folder.

    In each path, {} stands for the name.
    """
    disabling_options: tuple[str, ...] = ()
    """With one of these options, the CLI may not load those commands."""

    def in_home(self) -> list[Path]:
        """Return the folders with the user's own skills. The CLI itself reads the first one."""
        default = Path(os.path.expanduser("~"), self.name)
        moved = self.user_folder()
        return [Path(moved), default] if moved else [default]
