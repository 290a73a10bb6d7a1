"""This module gives the variables that send a confined process's requests to the proxy."""

import re
from collections.abc import Mapping

_DIRECT_HOSTS = "localhost,127.0.0.1,::1"
# Some tool prefers each of these to HTTP_PROXY or NO_PROXY, and they may hold a password.
_OTHER_PROXY_VARIABLE = re.compile(
    r"(npm_config_|yarn_|cargo_|global_agent_|pip_)(https?_|no_?)?proxy"
    r"|(all|ftp|grpc|https?|no|no_grpc|rsync|socks5?|wss?)_proxy",
    re.IGNORECASE,
)
_JAVA_PROXY_OPTION = re.compile(r"""-D\w+\.(non)?proxy\w+=("[^"]*"|'[^']*'|\S)*""", re.IGNORECASE)


def proxy_variables(port: int, env: Mapping[str, str]) -> dict[str, str | None]:
    """Return the changes to `env`. A variable whose value is None is to be removed."""
    url = f"http://127.0.0.1:{port}"
    changes: dict[str, str | None] = dict.fromkeys(filter(_OTHER_PROXY_VARIABLE.fullmatch, env))
    for name, value in (("http_proxy", url), ("https_proxy", url), ("no_proxy", _DIRECT_HOSTS)):
        changes[name] = changes[name.upper()] = value
    changes |= {"NODE_USE_ENV_PROXY": "1", "YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}
    # Java reads no proxy variable. JAVA_TOOL_OPTIONS would add a line to every program's output.
    java_options = " ".join(
        f"-D{scheme}.proxyHost=127.0.0.1 -D{scheme}.proxyPort={port}"
        for scheme in ("http", "https")
    )
    for name, options in (
        ("GRADLE_OPTS", java_options),
        ("MAVEN_OPTS", f"{java_options} -Daether.connector.http.useSystemProperties=true"),
    ):
        changes[name] = f"{_JAVA_PROXY_OPTION.sub('', env.get(name, ''))} {options}".strip()
    return changes
