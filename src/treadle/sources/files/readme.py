"""This module reads the README of a folder of tasks, which is that backlog's preamble."""

from contextlib import suppress
from pathlib import Path

from treadle.core.errors import TreadleError
from treadle.sources.tasks.sections import kept_text
from treadle.sources.text.content import Content, read_content
from treadle.sources.text.document import decode

_NAMES = ("README.md", "readme.md", "Readme.md", "index.md")


class Readme:
    def __init__(self, folder: Path | None) -> None:
        self.text = ""
        """This is empty if the folder has no README that can be read."""
        self._folder = folder
        self._content: Content | None = None

    def refresh(self) -> bool:
        """Bring `text` up to date, and tell whether it has changed."""
        old_text, self.text = self.text, self._read()
        return self.text != old_text

    def _read(self) -> str:
        if not self._folder:
            return ""
        cached, self._content = self._content, None
        for name in _NAMES:
            with suppress(TreadleError):
                content = read_content(self._folder / name, name, cached)
                text = self.text if content is cached else kept_text(decode(content.raw, name).text)
                self._content = content
                return text
        return ""
