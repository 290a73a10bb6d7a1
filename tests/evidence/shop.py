"""The shop is a small Python project whose gate is the real pytest."""

GATE = 'echo >> "$STAGE/gate-runs"; python -B -m pytest -q'
CODE = "def price():\n    return 5\n\n\ndef name():\n    return 'shop'\n"
TESTS = """import shop


def test_price():
    assert shop.price() == 5


def test_name():
    assert shop.name() == "shop"
    assert shop.name().islower()
"""
PRICE, NAME = "tests/test_shop.py::test_price", "tests/test_shop.py::test_name"
RAISE_PRICE = "sed -i.bak 's/return 5/return 6/' shop.py; rm shop.py.bak"
EXPECT_SIX = "sed -i.bak 's/== 5/== 6/' tests/test_shop.py; rm tests/test_shop.py.bak"
# This test fails on every second run of the gate, starting with the second.
FLAKY = """import os


def test_timing():
    assert len(open(os.environ["STAGE"] + "/gate-runs").readlines()) % 2
"""


def write(path, text):
    """Return a shell command that writes the file."""
    return f"mkdir -p $(dirname {path}); cat > {path} <<'END'\n{text.rstrip()}\nEND\n"


class Shop:
    def __init__(self, project):
        self.project = project
        project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def start(self, *titles, **files):
        usual = {"shop.py": CODE, "tests/test_shop.py": TESTS, ".gitignore": "data/\n.venv/\n"}
        self.project.backlog(*titles or ("Change the shop",), **usual | files)

    def run(self, *args, **how):
        return self.project.run("--gate", GATE, "--attempts", "1", *args, **how)

    def gate_runs(self):
        return len((self.project.stage / "gate-runs").read_text().splitlines())
