"""This module opens the dashboard's socket, and serves requests until a signal arrives."""

import socket

import uvicorn

from treadle.core.errors import TreadleError
from treadle.store.project import Project
from treadle.web.auth import Auth, is_wildcard, stored_token
from treadle.web.routes import Site

TOKEN_FILE = "ui-token"


class Server:
    """The server accepts connections once it is made, and answers them once `run` is called."""

    def __init__(self, project: Project, host: str, port: int) -> None:
        site = Site(project.cwd, closing=lambda: self._server.should_exit)
        self._token = stored_token(project.home.path / TOKEN_FILE)
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family)
        except (OSError, TypeError) as error:
            raise TreadleError(
                f"cannot listen on {host}, port {port}: {str(error).partition(' (while')[0]}",
                "If a dashboard is already there, use it. Or choose another --port or --host.",
            ) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = self._socket.getsockname()[1]
        self._address = f"http://{_host_in_url(host)}:{port}/"
        self._auth = Auth(self._token, host, port)
        config = uvicorn.Config(
            site.app(self._auth),
            log_level="error",
            access_log=False,  # An access log would contain the token.
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=5,
        )
        self._server: uvicorn.Server = uvicorn.Server(config)

    @property
    def url(self) -> str:
        return f"{self._address}?token={self._token}"

    def single_use_url(self) -> str:
        return f"{self._address}?token={self._auth.ticket()}"

    def run(self) -> None:
        self._server.run([self._socket])


def _host_in_url(host: str) -> str:
    if is_wildcard(host):
        return "localhost"
    return f"[{host}]" if ":" in host else host
