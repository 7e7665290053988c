"""Trac on SQLite, from PyPI, in an environment of its own."""

import base64
import hashlib
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from sites.serving import (
    PASSWORD,
    Site,
    cached,
    free_port,
    loopback_session,
    python_environment,
    scratch,
    serving,
)

# Trac imports pkg_resources, which later versions of setuptools lack.
REQUIREMENTS = "Trac==1.6\nJinja2==3.1.6\nsetuptools==80.9.0\n"
USERNAME = "operator"
ADMIN_COMMANDS = [
    ["initenv", "Harbour", "sqlite:db/trac.db"],
    ["permission", "add", USERNAME, "TRAC_ADMIN"],
    ["permission", "add", "release-bot", "MILESTONE_MODIFY", "REPORT_CREATE"],
    ["permission", "add", "oncall", "TICKET_BATCH_MODIFY", "MILESTONE_MODIFY"],
    ["component", "rename", "component1", "mailer"],
    ["component", "rename", "component2", "mailer-queue"],
    ["component", "add", "scheduler", "oncall"],
    ["component", "add", "web", USERNAME],
    ["component", "add", "web-api", "release-bot"],
    ["milestone", "rename", "milestone1", "2.1"],
    ["milestone", "rename", "milestone2", "2.1.1"],
    ["milestone", "rename", "milestone3", "2.10"],
    ["milestone", "rename", "milestone4", "Backlog"],
]
# Summary, type, component, milestone, priority.
TICKETS = [
    ("Export to CSV drops the header", "defect", "web", "2.1", "major"),
    ("Export to CSV drops the last row", "defect", "web", "2.1", "critical"),
    ("Export to PDF", "enhancement", "web", "Backlog", "minor"),
    ("Timeout on worker-3", "defect", "scheduler", "2.1.1", "blocker"),
    ("Timeout on worker-31", "defect", "scheduler", "2.1.1", "major"),
    ("Retry bounced mail", "enhancement", "mailer", "2.10", "major"),
    ("Retry bounced mail only once", "task", "mailer-queue", "2.10", "minor"),
    ("Document the rate limits", "task", "web-api", "2.1", "trivial"),
    ("Login page forgets the return address", "defect", "web", "2.1.1", "major"),
    ("Remove the v1 endpoints", "task", "web-api", "Backlog", "minor"),
    ("Nightly job runs twice", "defect", "scheduler", "2.1", "critical"),
    ("Upgrade the database driver", "task", "web-api", "2.1", "major"),
]
CHANGES = [
    (1, {"comment": "It happens only with a filter set."}),
    (1, {"comment": "The header is lost when the first page is empty."}),
    (1, {"comment": "A fix is ready for review."}),
    (12, {"action": "resolve", "action_resolve_resolve_resolution": "fixed"}),
]
WIKI = {
    "WikiStart": "= Harbour =\n * ReleaseChecklist\n * ReleaseChecklistOld\n"
    " * [wiki:OnCall On-call guide]\n * [report:1 Open work]\n\nKnown faults: #4 and #5.",
    "ReleaseChecklist": "= Release checklist =\n== Before ==\nClose milestone:2.1.\n"
    "== After ==\nTell whoever is OnCall.",
    "ReleaseChecklistOld": "= Old release checklist =\nReplaced by ReleaseChecklist.",
    "OnCall": "= On call =\nRestart the scheduler first.",
}


@contextmanager
def trac() -> Iterator[Site]:
    """Tickets, milestones and a wiki. The user may use /admin."""
    seeded = cached("trac-data", _seed, Path(__file__))
    with scratch(copy_of=seeded) as folder, _running(folder) as (url, session):
        scope = {"domain": "127.0.0.1", "path": "/", "expires": -1}
        flags = {"httpOnly": True, "secure": False, "sameSite": "Lax"}
        cookie = {"name": "trac_auth", "value": session.cookies["trac_auth"]} | scope | flags
        login = folder / "login.json"
        login.write_text(json.dumps({"cookies": [cookie], "origins": []}))
        yield Site(url, USERNAME, PASSWORD, login)


def _program(name: str) -> Path:
    with scratch() as folder:
        requirements = folder / "requirements.txt"
        requirements.write_text(REQUIREMENTS)
        return python_environment("trac", requirements).with_name(name)


@contextmanager
def _running(folder: Path) -> Iterator[tuple[str, requests.Session]]:
    """Serve from `folder`, and yield the URL and a session that is logged in."""
    digest = base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
    (folder / "htpasswd").write_text(f"{USERNAME}:{{SHA}}{digest}\n")
    port = free_port()
    address = ["--hostname=127.0.0.1", f"--port={port}"]
    accounts = f"--basic-auth=*,{folder / 'htpasswd'},Trac"
    command = [_program("tracd"), *address, accounts, "--single-env", folder / "project"]
    with serving(command, port) as url, loopback_session() as session:
        # Trac has no login form: it trades HTTP authentication for a cookie.
        session.get(f"{url}/login", auth=(USERNAME, PASSWORD), timeout=60).raise_for_status()
        yield url, session


def _seed(folder: Path) -> None:
    folder.mkdir()
    # Each command would warn that pkg_resources is deprecated.
    admin = [_program("python"), "-Wignore", _program("trac-admin"), folder / "project"]
    for arguments in ADMIN_COMMANDS:
        subprocess.run([*admin, *arguments], check=True, stdout=subprocess.DEVNULL)
    for name, text in WIKI.items():
        (folder / "page.txt").write_text(text)
        command = [*admin, "wiki", "import", name, folder / "page.txt"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    # trac-admin cannot write tickets.
    with _running(folder) as (url, session):
        names = ["summary", "type", "component", "milestone", "priority"]
        for ticket in TICKETS:
            fields = {f"field_{name}": value for name, value in zip(names, ticket, strict=True)}
            fields |= {"field_reporter": USERNAME, "field_description": "Seen on staging."}
            _submit(session, f"{url}/newticket", fields | {"action": "create"})
        for number, fields in CHANGES:
            _submit(session, f"{url}/ticket/{number}", {"action": "leave"} | fields)


def _submit(session: requests.Session, address: str, fields: dict[str, str]) -> None:
    form = session.get(address, timeout=60).text
    tokens = dict(re.findall(r'name="(__FORM_TOKEN|start_time|view_time)"\s+value="(\w+)"', form))
    fields = tokens | fields | {"submit": "Submit"}
    reply = session.post(address, fields, allow_redirects=False, timeout=60)
    if not reply.is_redirect:
        raise RuntimeError(f"{address} refused the form (HTTP {reply.status_code})")
