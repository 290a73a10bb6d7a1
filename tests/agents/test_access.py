"""These tests check how an agent's folders and hosts are read from its environment."""

from pathlib import Path

import pytest

from treadle.agents import access
from treadle.system.process import ProcessSpec


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("https://llm.example.com/v1", ["llm.example.com:443"]),
        ("http://user:secret@127.0.0.1:8765/v1 ", ["127.0.0.1:8765"]),
        ("http://[::1]/", ["[::1]:80"]),
        ("Example.GHE.com", ["example.ghe.com:443"]),
        ("", []),
        ("http://example.com:port", []),
    ],
)
def test_a_base_url_gives_a_host_and_a_port(url, hosts):
    spec = ProcessSpec(Path("/work"), env={"TOY_BASE_URL": url})
    assert access.hosts_from_variables(spec, "TOY_BASE_URL", "TOY_UNSET_URL") == hosts


def test_a_variable_moves_a_folder_out_of_the_home():
    spec = ProcessSpec(Path("/work"), env={"HOME": "/home/me", "TOY_HOME": "/state"})
    assert access.folder(spec, "TOY_HOME", ".toy") == Path("/state")
    assert access.folder(spec, "TOY_UNSET_HOME", ".toy") == Path("/home/me/.toy")
