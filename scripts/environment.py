"""Makes the virtual environment that the other two scripts run in."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
#: Debian's packages, each with a program in it. Tests that need a missing one are skipped.
PACKAGES = {"bubblewrap": "bwrap", "xvfb": "xvfb-run", "xauth": "xauth"}
TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MCP_SERVER = "@modelcontextprotocol/server-filesystem@2026.8.31"
_HAS_TEXTWORLD = "from importlib.util import find_spec; exit(not find_spec('textworld'))"
_HAS_CHROMIUM = (
    "from planloop.toolsets.browser.engine import installed_chromium as f; exit(not f())"
)


def prepare(*, for_tests: bool) -> None:
    """Install planloop into .venv, unless that has been done already."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can say so
        sys.exit(f"planloop needs Python 3.11 or later; this is {sys.version.split()[0]}.")
    import tomllib

    project, constraints = ROOT / "pyproject.toml", ROOT / "constraints.txt"
    wanted = hashlib.sha256(
        project.read_bytes() + constraints.read_bytes() + bytes(ROOT)
    ).hexdigest()
    stamp = VENV / ("installed-for-tests" if for_tests else "installed")
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print("Installing planloop into .venv ...", file=sys.stderr, flush=True)
    for_development = tomllib.loads(project.read_text("utf-8"))["dependency-groups"]["dev"]
    tools = for_development if for_tests else ["pytest"]  # the example for `fix` runs its tests
    run(sys.executable, "-m", "venv", VENV)
    if not _install("--editable", f"{ROOT}[{'all,ray' if for_tests else 'local'}]", *tools):
        sys.exit("planloop could not be installed.")
    stamp.write_text(wanted)


def prepare_textworld() -> None:
    """It needs a C compiler, and has no build for some platforms."""
    is_missing = not _succeeds(BIN / "python", "-c", _HAS_TEXTWORLD)
    if is_missing and not _install("textworld"):
        print("TextWorld could not be installed, so its test is skipped.", file=sys.stderr)


def _install(*packages: str) -> bool:
    """uv is several times quicker than pip, but does not know of a mirror that pip is set to."""
    pip = BIN / "python", "-m", "pip", "--disable-pip-version-check"
    install = "install", "--quiet", "--constraint", "constraints.txt"
    settings = subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout
    has_mirror = ".index-url=" in settings or ".no-index=" in settings
    if not has_mirror and (shutil.which("uv", path=BIN) or _succeeds(*pip, *install, "uv")):
        # Without bytecode, a Python that may not write it compiles each package at every start.
        compiling = ["--compile-bytecode"] * bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
        if _succeeds(BIN / "uv", "pip", *install, "--python", VENV, *compiling, *packages):
            return True
    return _succeeds(*pip, *install, *packages)


def prepare_mcp_server() -> None:
    """Install the official filesystem server for the MCP tests, which skip it if npm is absent."""
    npm, folder = shutil.which("npm"), VENV / "npm"
    stamp = folder / "installed"
    if not npm or (stamp.exists() and stamp.read_text() == MCP_SERVER):
        return
    print(f"Installing {MCP_SERVER} into .venv ...", file=sys.stderr, flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    flags = ["--no-save", "--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
    run(npm, "install", "--prefix", folder, "--loglevel=error", *flags, MCP_SERVER)
    stamp.write_text(MCP_SERVER)


def prepare_programs() -> None:
    """Install Chromium, Postgres, bubblewrap and a virtual screen, where they are missing."""
    no_browser = not _succeeds(BIN / "python", "-c", _HAS_CHROMIUM)
    missing = ["chromium"] if no_browser else []
    missing += [package for package, program in PACKAGES.items() if not shutil.which(program)]
    if not shutil.which("initdb") and not any(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        missing.append("postgresql")
    if missing and shutil.which("apt-get") and (admin := _as_admin()) is not None:
        print(f"Installing {', '.join(missing)} with apt-get ...", file=sys.stderr, flush=True)
        apt = [*admin, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.call([*apt, "update"])
        for package in missing:  # one by one, as not every distribution has each
            install = [*apt, "install", "-y", package]
            subprocess.call(install, stdout=subprocess.DEVNULL)
    if no_browser and not _succeeds(BIN / "python", "-c", _HAS_CHROMIUM):
        run(BIN / "playwright", "install", "chromium")


def prepare_model() -> None:
    """Fetch the tests' tiny model. If that fails, they will try again and say why."""
    fetching = f"from planloop.models.hub import model_file; model_file({TINY_MODEL!r})"
    subprocess.run([BIN / "python", "-c", fetching], capture_output=True)


def _as_admin() -> list[str] | None:
    """What to put before a command that needs root; None if that would need a password."""
    if os.geteuid() == 0:
        return []
    asks = not shutil.which("sudo") or subprocess.call(["sudo", "-n", "true"])
    return None if asks else ["sudo", "-n"]


def _status(*command: object) -> int:
    try:
        return subprocess.call([str(part) for part in command], cwd=ROOT)
    except KeyboardInterrupt:
        sys.exit(130)


def _succeeds(*command: object) -> bool:
    return _status(*command) == 0


def run(*command: object) -> None:
    """Run a command in the project's folder, and exit with its status if it fails."""
    if status := _status(*command):
        sys.exit(status)
