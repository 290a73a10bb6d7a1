from contextlib import suppress

import psutil
import pytest

from tests.support.cluster import Cluster, Server
from tests.support.project import Project


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    for process in project.processes():
        with suppress(psutil.Error):
            process.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("temporal")).start()
    yield server
    server.stop()


@pytest.fixture
def cluster(project, server):
    cluster = Cluster(project, server)
    yield cluster
    cluster.close()
