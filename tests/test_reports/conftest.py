import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from treadle.test_reports import Recording


class Gate:
    """This runs shell commands in a scratch project, and reads their results."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "my project"
        self.root.mkdir()
        self.log = folder / "log"
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "HOME": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def run(self, command, globs=(), cwd=".", **variables):
        """Return the results by id, or None. The exit code and the output are kept."""
        env = self.env | variables
        scratch = Path(tempfile.mkdtemp(prefix="it's scratch", dir=self.folder))
        self.recording = Recording(self.root, self.root / cwd, scratch, globs, env)
        with self.log.open("ab") as log:
            offset = log.tell()
            self.code = subprocess.call(
                command,
                shell=True,
                cwd=self.root / cwd,
                env=env | self.recording.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.output = self.log.read_bytes()[offset:].decode(errors="replace")
        print(self.output[-20000:])
        results = self.recording.read(self.log, offset)
        self.cases = None if results is None else {case.id: case for case in results}
        return None if results is None else {case.id: case.status for case in results}


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)
