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
MCP_SERVER = "@modelcontextprotocol/server-filesystem@2026.8.31"


def prepare(*, for_tests: bool) -> None:
    """Install planloop with its extras into .venv, unless that has been done already."""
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
    pip = [BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    pip += ["--constraint", constraints]
    run(*pip, "--editable", f"{ROOT}[{'all,ray' if for_tests else 'all'}]", *tools)
    # It needs a C compiler, and has no build for some platforms.
    if for_tests and subprocess.call([*pip, "textworld"]):
        print("TextWorld could not be installed, so its test is skipped.", file=sys.stderr)
    stamp.write_text(wanted)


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
    """Install Chromium, bubblewrap and a virtual screen, where they are missing."""
    finding = (
        "from planloop.toolsets.browser.chromium import installed_chromium as f; exit(not f())"
    )
    no_browser = subprocess.call([BIN / "python", "-c", finding])
    missing = ["chromium"] if no_browser else []
    missing += [package for package, program in PACKAGES.items() if not shutil.which(program)]
    if missing and shutil.which("apt-get") and (admin := _as_admin()) is not None:
        print(f"Installing {', '.join(missing)} with apt-get ...", file=sys.stderr, flush=True)
        apt = [*admin, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.call([*apt, "update"])
        for package in missing:  # one by one, as not every distribution has each
            install = [*apt, "install", "-y", package]
            subprocess.call(install, stdout=subprocess.DEVNULL)
    if no_browser and subprocess.call([BIN / "python", "-c", finding]):
        run(BIN / "playwright", "install", "chromium")


def _as_admin() -> list[str] | None:
    """What to put before a command that needs root; None if that would need a password."""
    if os.geteuid() == 0:
        return []
    asks = not shutil.which("sudo") or subprocess.call(["sudo", "-n", "true"])
    return None if asks else ["sudo", "-n"]


def run(*command: object) -> None:
    """Run a command in the project's folder, and exit with its status if it fails."""
    try:
        status = subprocess.call([str(part) for part in command], cwd=ROOT)
    except KeyboardInterrupt:
        status = 130
    if status:
        sys.exit(status)
