"""Redmine 5.0.4 in French, on SQLite, from Debian 12's packages and served by WEBrick.

Needs: DEBIAN_FRONTEND=noninteractive apt-get install --no-install-recommends \\
    'redmine=5.0.4-*' 'redmine-sqlite=5.0.4-*' ruby-webrick
"""

import os
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sites.serving import (
    PASSWORD,
    START_SECONDS,
    Site,
    cached,
    free_port,
    loopback_session,
    save_cookies,
    scratch,
    serving,
)

ROOT = Path("/usr/share/redmine")
SEED = Path(__file__).parent / "projects/redmine_seed.rb"
USERNAME = "operateur"
DATABASE = "redmine.sqlite3"
CONNECTION = """production:
  adapter: sqlite3
  database: <%= ENV["REDMINE_DATABASE"] %>
  timeout: 10000
"""
SERVER = """
require "webrick"
# Bundler drops the gems that Redmine's Gemfile does not list, and WEBrick loads parts late.
webrick = Gem.loaded_specs["webrick"]&.full_require_paths || []
require "./config/environment"
$LOAD_PATH.concat(webrick)
require "rack/handler/webrick"
Rack::Handler::WEBrick.run(
  Rails.application, Host: "127.0.0.1", Port: Integer(ARGV[0]), AccessLog: [],
  # Otherwise each reply on a kept connection waits for a delayed acknowledgement.
  AcceptCallback: ->(socket) { socket.setsockopt(:TCP, :NODELAY, true) }
)
"""


@contextmanager
def redmine() -> Iterator[Site]:
    """Projects with issues, versions, time entries and a wiki. The user is an administrator."""
    if not (ROOT / "config/environment.rb").exists():
        raise RuntimeError(f"Redmine is not installed.\n{__doc__}")
    seeded = cached("redmine-data", _seed, Path(__file__), SEED)
    with scratch(copy_of=seeded) as folder:
        port = free_port()
        command = ["ruby", "-e", SERVER, str(port)]
        with serving(command, port, cwd=ROOT, env=_environment(folder)) as url:
            yield Site(url, USERNAME, PASSWORD, _log_in(url, folder / "login.json"), folder)


def _environment(folder: Path) -> dict[str, str]:
    return os.environ | {
        "RAILS_ENV": "production",
        "RAILS_SERVE_STATIC_FILES": "1",
        "LANG": "C.UTF-8",
        # Debian appends this to its folder of instances, where only root may write.
        "REDMINE_INSTANCE": "../" * len(ROOT.parts) + str(folder).lstrip("/"),
        "REDMINE_DATABASE": str(folder / DATABASE),
        "REDMINE_PASSWORD": PASSWORD,
    }


def _log_in(url: str, file: Path) -> Path:
    """`save_login` does not know the name of Rails's token."""
    with loopback_session() as session:
        form = session.get(f"{url}/login", timeout=START_SECONDS).text
        token = re.search(r'name="authenticity_token" value="([^"]+)"', form)[1]
        fields = {"authenticity_token": token, "username": USERNAME, "password": PASSWORD}
        reply = session.post(f"{url}/login", fields, allow_redirects=False, timeout=60)
        if not reply.is_redirect:
            raise RuntimeError(f"{url} refused the login (HTTP {reply.status_code})")
        return save_cookies(session, file)


def _seed(folder: Path) -> None:
    for part in ["config", "files", "log", "public", "tmp"]:
        (folder / part).mkdir(parents=True)
    (folder / "config/database.yml").write_text(CONNECTION)
    (folder / "config/secret_key.txt").write_text(secrets.token_hex(64))
    # The schema's dump would otherwise go into the package's own folder.
    environment = _environment(folder) | {"SCHEMA": str(folder / "tmp/schema.rb")}
    for command in [["bin/rake", "db:migrate"], ["-r", "./config/environment", SEED]]:
        done = subprocess.run(
            ["ruby", *command], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-1000:]}{done.stderr[:2000]}")
