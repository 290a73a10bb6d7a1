"""This module knows where a machine keeps credentials, package caches and sockets."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/run", "/mnt/wslg")
"""These hold most of the machine's sockets, so each process gets empty ones."""

# In these lists, `$CONFIG`, `$DATA` and `$CACHE` stand for the XDG folders, and any other path is
# in the user's home.
_CREDENTIALS = (
    # Keys and passwords.
    *(".ssh", ".gnupg", ".netrc", ".authinfo", ".pgpass", ".my.cnf", ".password-store"),
    *("$DATA/keyrings", "$DATA/kwalletd", ".1password", "$CONFIG/op", "$CONFIG/1Password"),
    *("$CONFIG/sops", "$CONFIG/age", "$CONFIG/Bitwarden CLI", ".vault-token", ".Xauthority"),
    *(".bash_history", ".zsh_history", "$DATA/fish/fish_history"),
    *(".psql_history", ".mysql_history", ".python_history", ".node_repl_history"),
    # Forges.
    *(".git-credentials", "$CONFIG/git/credentials", ".git-credential-cache", "$CACHE/git"),
    *("$CONFIG/gh", "$CONFIG/hub", "$CONFIG/glab-cli", "$CONFIG/tea", ".gcm"),
    # Clouds and containers.
    *(".aws", ".azure", "$CONFIG/gcloud", ".boto", ".s3cfg", ".oci", ".kube", "$CONFIG/helm"),
    *("$CONFIG/doctl", "$CONFIG/hcloud", "$CONFIG/rclone", ".fly", "$CONFIG/netlify", ".railway"),
    *("$DATA/com.vercel.cli", ".wrangler", "$CONFIG/.wrangler", "$CONFIG/configstore"),
    *(".terraform.d/credentials.tfrc.json", ".terraformrc", ".pulumi/credentials.json"),
    *(".databrickscfg", "$CONFIG/stripe", "$CONFIG/temporalio", ".docker", "$CONFIG/containers"),
    *("$DATA/containers", ".colima", ".lima", ".rd", ".minikube"),
    # Accounts that publish packages.
    *(".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *("$CONFIG/pypoetry/auth.toml", "$CONFIG/composer/auth.json", ".composer/auth.json"),
    *("$DATA/uv/credentials", ".m2/settings-security.xml"),
    *("$CACHE/huggingface/token", "$CACHE/huggingface/stored_tokens"),
    # Agents that Treadle has no adapter for, and editors that hold their logins.
    *("$CONFIG/github-copilot", "$CONFIG/goose", "$DATA/amp", ".factory", ".pi", ".cline", ".kimi"),
    *(".augment", ".kiro", "$DATA/kiro-cli", ".aider.conf.yml", ".vibe", ".continue"),
    *("$CONFIG/Code", "$CONFIG/Cursor"),
    # Browsers.
    *(".mozilla", "$CONFIG/mozilla", "$CONFIG/google-chrome", "$CONFIG/chromium"),
    *("$CONFIG/BraveSoftware", "$CONFIG/microsoft-edge", "snap/firefox", "snap/chromium"),
)
_CREDENTIAL_VARIABLES = (
    *("GNUPGHOME", "NETRC", "PGPASSFILE", "PASSWORD_STORE_DIR", "SOPS_AGE_KEY_FILE", "XAUTHORITY"),
    *("GH_CONFIG_DIR", "GLAB_CONFIG_DIR", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"),
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR", "CLOUDSDK_CONFIG", "KUBECONFIG"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "REGISTRY_AUTH_FILE"),
    *("SSH_AUTH_SOCK", "XDG_RUNTIME_DIR"),
)
"""These variables hold the paths of credentials or of sockets."""
_SETTINGS_WITH_LOGINS = (
    *(".gitconfig", "$CONFIG/git/config", ".npmrc", ".yarnrc.yml", "$CONFIG/pnpm/rc"),
    *("$CONFIG/pip/pip.conf", ".pip/pip.conf", "$CONFIG/uv/uv.toml"),
    *(".m2/settings.xml", ".gradle/gradle.properties"),
)
_CACHES = {
    "$CACHE": "sh",
    ".npm": "npm",
    "$DATA/pnpm/store": "pnpm",
    ".yarn/berry": "yarn",
    ".bun/install/cache": "bun",
    ".cargo/registry": "cargo",
    ".cargo/git": "cargo",
    "go/pkg": "go",
    ".m2/repository": "mvn",
    ".m2/wrapper": "mvn",
    **{f".gradle/{name}": "gradle" for name in ("caches", "wrapper", "native", "daemon", ".tmp")},
    ".ivy2/cache": "sbt",
    ".nuget/packages": "dotnet",
    ".bundle/cache": "bundle",
    ".hex/packages": "mix",
    ".pub-cache/hosted": "dart",
    ".ccache": "",
}
"""A cache that is missing is created if its program is installed."""
_CACHE_VARIABLES = (
    *("PIP_CACHE_DIR", "UV_CACHE_DIR", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME", "npm_config_cache"),
    *("NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER", "GOCACHE", "GOMODCACHE", "CARGO_TARGET_DIR"),
    *("CCACHE_DIR", "SCCACHE_DIR", "NUGET_PACKAGES", "COMPOSER_CACHE_DIR"),
)
_MOVABLE_FOLDERS = {
    "$CONFIG": ("XDG_CONFIG_HOME", ".config"),
    "$DATA": ("XDG_DATA_HOME", ".local/share"),
    "$CACHE": ("XDG_CACHE_HOME", ".cache"),
    ".cargo": ("CARGO_HOME", ".cargo"),
    ".gradle": ("GRADLE_USER_HOME", ".gradle"),
    "go": ("GOPATH", "go"),
}
"""Each of these folders has a variable that moves it, and its usual place in the home folder."""


class Places:
    """These are the places of the user whose environment is given."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.home = Path(env.get("HOME") or os.path.expanduser("~"))

    def credentials(self) -> list[Path]:
        usual = (path for name in _CREDENTIALS for path in self._paths(name))
        return [*usual, *self._in_variables(_CREDENTIAL_VARIABLES)]

    def settings_with_logins(self) -> list[Path]:
        """Return the files that tools need for their settings, and that may hold a login too."""
        usual = (path for name in _SETTINGS_WITH_LOGINS for path in self._paths(name))
        moved = ("GIT_CONFIG_GLOBAL", "NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE")
        return [*usual, *self._in_variables(moved)]

    def make_caches(self) -> list[Path]:
        """Return the package caches. The missing ones are created, as a sandbox could not."""
        needed = self._in_variables(_CACHE_VARIABLES)
        caches = list(needed)
        for name, program in _CACHES.items():
            caches.append(cache := self._paths(name)[0])
            if program and not cache.exists() and shutil.which(program, path=self._env.get("PATH")):
                needed.append(cache)
        for cache in needed:
            with suppress(OSError):  # The tool could not create it without a sandbox either.
                cache.mkdir(parents=True, exist_ok=True)
        return caches

    def _paths(self, name: str) -> list[Path]:
        """Return the path that a name in one of the lists has now, and then its usual one."""
        first, _, rest = name.partition("/")
        variable, usual = _MOVABLE_FOLDERS.get(first, ("", first))
        return [folder / rest for folder in (*self._in_variables([variable]), self.home / usual)]

    def _in_variables(self, names: Sequence[str]) -> list[Path]:
        values = (self._env.get(name, "").split(os.pathsep) for name in names)
        return [Path(path) for paths in values for path in paths if os.path.isabs(path)]


def with_linked_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the paths that exist, and the files that links in them lead to, as among dotfiles."""
    for path in filter(os.path.exists, paths):
        yield path
        with suppress(OSError), os.scandir(path) as entries:
            yield from (Path(entry) for entry in entries if entry.is_symlink() and entry.is_file())


def sockets() -> set[Path]:
    """Return the paths of the machine's Unix sockets. A read-only mount does not protect one."""
    with open("/proc/net/unix", "rb") as table:
        names = {row.rstrip(b"\n").split(maxsplit=7)[-1] for row in table}
    paths = (Path(os.fsdecode(name)) for name in names if name.startswith(b"/"))
    return {path for path in paths if os.path.exists(path) and path.is_socket()}
