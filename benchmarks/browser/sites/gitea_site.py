"""Gitea on SQLite, from conda-forge."""

import os
import pwd
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sites import gitea_seed
from sites.serving import (
    PASSWORD,
    Site,
    cached,
    free_port,
    loopback_session,
    save_login,
    scratch,
    serving,
)

VERSION = "1.25"
USERNAME = "operator"
SETTINGS = """\
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = Warn
"""


@dataclass(frozen=True)
class Gitea(Site):
    def api(self, method: str, path: str, json: Any = None) -> Any:
        """Call `/api/v1` + `path` as the user. A GET of something absent gives None."""
        address, user = f"{self.url}/api/v1/{path.lstrip('/')}", (self.username, self.password)
        with loopback_session() as session:
            reply = session.request(method, address, json=json, auth=user, timeout=60)
        if method.upper() == "GET" and reply.status_code == 404:
            return None
        if not reply.ok:
            raise RuntimeError(f"{method} {path}: HTTP {reply.status_code}: {reply.text[:300]}")
        return reply.json() if reply.content else None


@contextmanager
def gitea() -> Iterator[Gitea]:
    seeded = cached("gitea-data", _seed, Path(__file__), Path(gitea_seed.__file__))
    with scratch(copy_of=seeded) as folder, _running(folder) as site:
        yield site


def _install(folder: Path) -> None:
    if not shutil.which("micromamba"):
        raise RuntimeError("Gitea is installed with micromamba, which is not on the PATH.")
    source = ["--override-channels", "-c", "conda-forge", f"gitea={VERSION}"]
    subprocess.run(["micromamba", "create", "-qy", "-p", folder, *source], check=True)


def _seed(destination: Path) -> None:
    account = ["--username", USERNAME, "--password", PASSWORD, "--email", "operator@example.com"]
    with scratch() as folder:
        with _running(
            folder, ["migrate"], ["admin", "user", "create", "--admin", *account]
        ) as site:
            gitea_seed.seed(site.api)
        shutil.copytree(folder / "data", destination / "data")


@contextmanager
def _running(folder: Path, *first: list[str]) -> Iterator[Gitea]:
    """Serve from `folder`, after running the Gitea commands in `first`."""
    port = free_port()
    # Gitea refuses to run as root, and another user cannot read root's cache: hence the copy.
    user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    program = shutil.copy(cached(f"gitea-{VERSION}", _install) / "bin/gitea", folder)
    (folder / "app.ini").write_text(SETTINGS.format(user=user.pw_name, port=port))
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": user.pw_name}
    options: dict[str, Any] = {"cwd": folder, "env": variables}
    if os.getuid() == 0:
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, user.pw_uid, user.pw_gid)
    command = [program, "--work-path", folder, "--config", folder / "app.ini"]
    # A repository's Git hooks name the folder that it was made in.
    for arguments in first or [["admin", "regenerate", "hooks"]]:
        subprocess.run([*command, *arguments], check=True, stdout=subprocess.DEVNULL, **options)
    with serving([*command, "web"], port, **options) as url:
        fields = {"user_name": USERNAME, "password": PASSWORD}
        login = save_login(f"{url}/user/login", fields, folder / "login.json")
        yield Gitea(url, USERNAME, PASSWORD, login)
