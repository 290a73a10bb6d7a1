"""This module keeps the values of secret-looking variables out of text that other people read."""

import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, structs

from treadle.core.errors import TreadleError
from treadle.system.secret_values import URL_PASSWORD, is_secret_name, secrets_in

SHORTEST_PART = 12
"""Cutting a text short may leave one end of a secret. An end of this length is masked too."""
MAX_FOLDERS = 200
"""At most this many folders are searched for .env files, down to the second level."""
MAX_ENTRIES = 2000
"""At most this many entries are read in each of those folders."""

# This matches .envrc, .env and names such as .env.local, but not templates such as .env.example.
ENV_FILE = re.compile(r"\.envrc|\.env(?!.*\.(?:example|sample|template|dist)$)(?:\..+)?")
_URL_START = re.compile(r"\w+://[^/]*/?")
# Treadle and its users' scripts look things up by these fields. Every other field is masked.
_IDENTIFIERS = frozenset(
    {
        *("id", "run_id", "source", "kind", "signal", "status", "outcome", "agent", "rubrics"),
        *("base", "tree", "commit", "shelf", "removed", "changed_files", "conflicts"),
        *("log", "lessons", "handover", "output"),
    }
)

Record = TypeVar("Record", bound=Struct)


class Secrets:
    """This holds the known secrets, and finds or masks them in text."""

    def __init__(self, variables: Iterable[tuple[str, str]] = ()) -> None:
        """Take the secret-looking ones among `variables`, which are names with their values."""
        self._name_by_secret: dict[str, str] = {}
        self._lock = threading.Lock()
        self._env_files = {".env", ".env.local"}
        self._ctime_when_read: dict[str, int] = {}
        self._add(variables)

    @classmethod
    def of_project(cls, root: Path) -> "Secrets":
        """Return the secrets in the environment and in the project's .env files."""
        secrets = cls(os.environ.items())
        secrets._env_files.update(_find_env_files(root))
        secrets.read_env_files(root)
        return secrets

    def _add(self, variables: Iterable[tuple[str, str]]) -> None:
        added = {secret: name for name, value in variables for secret in secrets_in(name, value)}
        with self._lock:  # The dictionary is replaced, as other threads may be reading it.
            self._name_by_secret = self._name_by_secret | added

    def add_notification_urls(self, urls: Iterable[str]) -> None:
        self._add(("NOTIFY_WEBHOOK", url) for url in urls)

    def read_env_files(self, root: Path) -> None:
        """Add the values that the .env files of a working tree have gained."""
        for path in (f"{root}/{name}" for name in self._env_files):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                changed_ns = os.stat(path).st_ctime_ns
                if self._ctime_when_read.get(path) != changed_ns:
                    self._add(variables_in(path))
                    self._ctime_when_read[path] = changed_ns

    def found_in(self, text: str) -> str:
        """Return the name of a variable whose whole secret is in `text`, or an empty string."""
        return next((name for secret, name in self._name_by_secret.items() if secret in text), "")

    def refuse_for_temporal(self, place: str, text: str) -> None:
        """Raise TreadleError if `text`, which workers need as it is, holds a secret."""
        if name := self.found_in(text):
            raise TreadleError(
                f"{place} holds the value of {name}, which Temporal's history would show to others",
                f"Take it out. In a command, write '${name}' in single quotes, and set the "
                "variable on each worker.",
            )

    def mask(self, text: str) -> str:
        """Return `text` with each secret replaced by its variable's name in brackets."""
        spans = [
            (start, end, name)
            for secret, name in self._name_by_secret.items()
            for start, end in _occurrences(secret, text)
        ]
        parts, copied = [], 0
        for start, end, name in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= copied:
                parts += [text[copied:start], f"[{name}]"]
            copied = max(copied, end)
        text = "".join([*parts, text[copied:]])
        return URL_PASSWORD.sub(r"\1[password]", text) if "://" in text else text

    def masked(self, record: Record, keep: Collection[str] = ()) -> Record:
        """Return a result or a report with its text masked. Ids, paths and `keep` stay."""
        changes = {}
        for name in record.__struct_fields__:
            value = getattr(record, name)
            if value and name not in keep and name not in _IDENTIFIERS:
                changes[name] = self._masked_value(value)
        return structs.replace(record, **changes)

    def _masked_value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, tuple):
            return tuple(map(self._masked_value, value))
        return self.masked(value) if isinstance(value, Struct) else value


def without_credentials(url: str) -> str:
    """Return the address of an HTTP remote without its user name, password or token."""
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def sets_a_secret(env_file: Path) -> bool:
    """Return whether the file gives a value, however short, to a secret-looking variable."""
    variables = variables_in(env_file) if os.access(env_file, os.R_OK) else []
    return any(is_secret_name(name) or secrets_in(name, value) for name, value in variables)


def _find_env_files(root: Path) -> list[str]:
    folders, paths = [""], []
    for folder in islice(folders, MAX_FOLDERS):  # The list grows while it is read.
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in islice(entries, MAX_ENTRIES):
                if entry.is_dir(follow_symlinks=False):
                    if folder.count("/") < 2 and entry.name not in (".git", "node_modules"):
                        folders.append(f"{folder}{entry.name}/")
                elif ENV_FILE.fullmatch(entry.name):
                    paths.append(folder + entry.name)
    return paths


def variables_in(path: Path | str) -> list[tuple[str, str]]:
    """Return the name and value of each variable that a .env file sets to something."""
    from dotenv.parser import parse_stream  # Most projects have no such file, and start sooner.

    with open(path, encoding="utf-8-sig", errors="replace") as stream:
        return [(row.key, row.value) for row in parse_stream(stream) if row.key and row.value]


def _occurrences(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Yield each range of `text` that holds the secret, or a long enough start or end of it."""
    if " " in secret:  # The ends of a phrase are ordinary words.
        yield from ((start, start + len(secret)) for start in _positions(secret, text))
        return
    address = _URL_START.match(secret)  # The host of a secret URL is no secret.
    public_length = address.end() if address else 0
    prefix, suffix = secret[: public_length + SHORTEST_PART], secret[-SHORTEST_PART:]
    for start in _positions(prefix, text):
        yield start, start + _common_prefix_length(secret, text[start : start + len(secret)])
    for start in _positions(suffix, text):
        end = start + len(suffix)
        before = text[max(0, end - len(secret)) : end]
        yield end - _common_prefix_length(secret[::-1], before[::-1]), end


def _common_prefix_length(one: str, other: str) -> int:
    for index, (left, right) in enumerate(zip(one, other, strict=False)):
        if left != right:
            return index
    return min(len(one), len(other))


def _positions(part: str, text: str) -> Iterator[int]:
    position = text.find(part)
    while position >= 0:
        yield position
        position = text.find(part, position + 1)
