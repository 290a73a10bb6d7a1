"""These helpers run the `project` fixture's scripted agent in the sandbox."""

import threading
from contextlib import contextmanager
from wsgiref.simple_server import make_server


def confined(project):
    """Return the options for a sandbox in which the scripted agent can keep its records."""
    return ("--sandbox", "--sandbox-write", str(project.stage))


def escape(name):
    """Return a command that leaves a file in the home folder if it is not confined."""
    return f'touch "$STAGE/ran.{name}"; touch "$HOME/escaped.{name}" 2>/dev/null || true'


def ran(project):
    return {path.suffix[1:] for path in project.stage.glob("ran.*")}


def escaped(project):
    return {path.suffix[1:] for path in project.home.glob("escaped.*")}


def refusals(done):
    return {(each["kind"], each["target"]) for each in done.report["sandbox"]["refused"]}


@contextmanager
def serving(address):
    """Answer every request on a free port of this loopback address. Yield HOST:PORT."""

    def application(environ, start_response):
        start_response("200 OK", [])
        return []

    with make_server(address, 0, application) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{address}:{server.server_port}"
        server.shutdown()
