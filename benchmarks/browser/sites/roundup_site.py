"""Roundup's classic tracker on SQLite, from PyPI, in an environment of its own.

The tracker's pages are under /tracker/.

Needs: apt-get install --no-install-recommends python3
"""

import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sites.serving import (
    PASSWORD,
    Site,
    cached,
    free_port,
    python_environment,
    save_login,
    scratch,
    serving,
)

REQUIREMENTS = Path(__file__).parent / "projects/roundup_requirements.txt"
SEED = Path(__file__).parent / "projects/roundup_seed.py"
USERNAME = "operator"
SETTINGS = {
    "tracker_name": "Greenhouse",
    "tracker_web": "http://127.0.0.1/tracker/",
    "mail_domain": "greenhouse.invalid",
    "mail_host": "greenhouse.invalid",
    # Roundup mails every comment. With this it writes to a file, and opens no connection.
    "mail_debug": "mail.log",
}


@contextmanager
def roundup() -> Iterator[Site]:
    """Issues, users, keywords and saved queries. The user is an administrator.

    `data` is the tracker's home: the database is db/db, and messages are under db/files/msg.
    """
    with scratch(copy_of=seeded()) as folder:
        port = free_port()
        # Roundup redirects to this address, and refuses forms that come from any other.
        config = folder / "config.ini"
        web = f"web = http://127.0.0.1:{port}/tracker/"
        config.write_text(re.sub(r"(?m)^web = .*", web, config.read_text()))
        with _running(folder, port) as url:
            fields = {"@action": "login", "__login_name": USERNAME, "__login_password": PASSWORD}
            # Only a login that names a page to return to is answered with a redirect.
            fields["__came_from"] = f"{url}/tracker/"
            login = save_login(f"{url}/tracker/", fields, folder / "login.json")
            yield Site(url, USERNAME, PASSWORD, login, folder)


def seeded() -> Path:
    """The tracker's home as each run finds it, for a check to compare with."""
    return cached("roundup-data", _seed, Path(__file__), SEED, REQUIREMENTS)


def _program(name: str) -> Path:
    return python_environment("roundup", REQUIREMENTS).with_name(name)


@contextmanager
def _running(folder: Path, port: int) -> Iterator[str]:
    # Roundup refuses to run as root, and another user can read neither root's cache nor an
    # interpreter in root's home: hence a copy of the package, and the system's Python.
    (package,) = _program("python").parents[1].glob("lib/python*/site-packages/roundup")
    with scratch() as code:
        shutil.copytree(package, code / "roundup")
        account = {}
        if os.getuid() == 0:
            user = pwd.getpwnam("nobody")
            account = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in [folder, *folder.rglob("*"), code, *code.rglob("*")]:
                os.chown(path, user.pw_uid, user.pw_gid)
        server = ["/usr/bin/python3", "-m", "roundup.scripts.roundup_server"]
        # Threads, because forked workers would outlive the server.
        options = ["-n", "127.0.0.1", "-p", str(port), "-t", "thread", f"tracker={folder}"]
        environment = {"PYTHONPATH": str(code), "LANG": "C.UTF-8"}
        with serving(server + options, port, cwd=folder, env=environment, **account) as url:
            yield url


def _seed(folder: Path) -> None:
    folder.mkdir()
    admin = [_program("roundup-admin"), "-i", folder]
    settings = ",".join(f"{name}={value}" for name, value in SETTINGS.items())
    for command in [
        [*admin, "install", "classic", "sqlite", settings],
        [*admin, "initialise", PASSWORD],
        [_program("python"), SEED, folder, PASSWORD],
    ]:
        subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL)
