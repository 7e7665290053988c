"""WordPress on a private MariaDB, unpacked from Debian's packages and served by PHP.

Needs: apt-get install --no-install-recommends php-cli php-mysql php-mbstring php-xml
mariadb-server-core mariadb-client-core
"""

import getpass
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sites.serving import (
    PASSWORD,
    START_SECONDS,
    Site,
    cached,
    free_port,
    loopback_session,
    save_login,
    scratch,
)

# Debian's archive drops a patch release when the next security update arrives.
PACKAGES = ["wordpress=6.1.*", "wordpress-theme-twentytwentyone=6.1.*"]
LIBRARIES = ["libjs-underscore", "libjs-cropper", "php-getid3"]
PROJECTS = Path(__file__).parent / "projects"
CONFIG = PROJECTS / "wordpress_config.php"
SEED = PROJECTS / "wordpress_seed.php"
USERNAME = "operator"
# Without sendmail_path, a new account would send mail through this machine's own program.
PHP = ["php", "-d", "sendmail_path=true", "-d", "display_errors=0"]
# The default redo log is 96 MB, which every start would copy.
SMALL_LOG = "--innodb-log-file-size=4M"


@contextmanager
def wordpress() -> Iterator[Site]:
    """Posts, pages, comments, users and menus. The user is an administrator."""
    seeded = cached("wordpress-data", _seed, Path(__file__), CONFIG, SEED)
    with scratch(copy_of=seeded) as folder, _database(folder), _web_server(folder) as url:
        account = {"log": USERNAME, "pwd": PASSWORD}
        login = save_login(f"{url}/wp-login.php", account, folder / "login.json")
        yield Site(url, USERNAME, PASSWORD, login, folder)


def query(site: Site, sql: str) -> list[tuple[str, ...]]:
    """Rows from the running site's database. Tabs and newlines in a value come back escaped."""
    output = _run(*_client(site.data), "--database=wordpress", "--execute", sql)
    return [tuple(line.split("\t")) for line in output.split("\n")[:-1]]


def _root() -> Path:
    return cached("wordpress", _unpack, CONFIG) / "usr/share/wordpress"


def _unpack(folder: Path) -> None:
    """Installing the packages would bring a web server too."""
    folder.mkdir()
    with scratch() as downloads:
        _run("apt-get", "download", *PACKAGES, *LIBRARIES, cwd=downloads)
        for package in downloads.glob("*.deb"):
            _run("dpkg", "-x", package, folder)
    shutil.copy(CONFIG, folder / "usr/share/wordpress/wp-config.php")


def _run(*command: str | Path, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[:2]} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
    return done.stdout


@contextmanager
def _process_group(
    command: list, ready: Callable[[], bool], log: Path, **options
) -> Iterator[subprocess.Popen]:
    """`serving` does not fit: MariaDB has no port, and PHP's workers must end with their parent."""
    with log.open("w") as output:
        server = subprocess.Popen(
            command, stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.05)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _client(folder: Path) -> list[str]:
    connection = [f"--socket={folder}/db.sock", f"--user={getpass.getuser()}"]
    output = ["--default-character-set=utf8mb4", "--batch", "--skip-column-names"]
    return ["mariadb", "--no-defaults", "--protocol=socket", *connection, *output]


def _database_options(folder: Path) -> list[str]:
    return ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}", SMALL_LOG]


@contextmanager
def _database(folder: Path) -> Iterator[subprocess.Popen]:
    def ready() -> bool:
        probe = subprocess.run([*_client(folder), "--execute", "SELECT 1"], capture_output=True)
        return probe.returncode == 0

    # Debian keeps /usr/sbin off an ordinary user's PATH.
    program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
    private = ["--skip-networking", f"--socket={folder}/db.sock", f"--tmpdir={folder}"]
    command = [program, *_database_options(folder), *private]
    with _process_group(command, ready, folder / "db.log") as server:
        yield server


def _environment(folder: Path, url: str) -> dict[str, str]:
    site = {"SITE_FOLDER": str(folder), "SITE_URL": url, "SITE_DB_USER": getpass.getuser()}
    return os.environ | site


@contextmanager
def _web_server(folder: Path) -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"

    def ready() -> bool:
        with suppress(OSError), loopback_session() as session:
            return session.get(f"{url}/readme.html", timeout=START_SECONDS).ok
        return False

    environment = _environment(folder, url) | {"PHP_CLI_SERVER_WORKERS": "4"}
    command = [*PHP, "-S", address, "-t", _root()]
    with _process_group(command, ready, folder / "php.log", env=environment):
        yield url


def _seed(folder: Path) -> None:
    # A socket's path has at most 107 bytes, which one inside the cache could exceed.
    with scratch() as short:
        _run("mariadb-install-db", *_database_options(short), "--skip-test-db")
        with _database(short) as server:
            _run(*_client(short), "--execute", "CREATE DATABASE wordpress CHARACTER SET utf8mb4")
            environment = _environment(short, "http://127.0.0.1")
            _run(*PHP, SEED, _root(), USERNAME, PASSWORD, env=environment)
            # A clean shutdown spares each copy a crash recovery.
            server.terminate()
            server.wait()
        shutil.copytree(short, folder)
