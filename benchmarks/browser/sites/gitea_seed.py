"""A small operations team's repositories, with names that are easy to mistake for each other."""

import base64
import secrets
import time
from collections.abc import Callable
from typing import Any

MAIN = "/repos/operator/infra"
USERS = ["deploy-bot", "deploy-bot2", "oncall", "auditor"]
REPOSITORIES = {
    "billing-api": "Invoices and payments",
    "billing-api-v2": "The rewrite of the billing service",
    "website": "Public pages",
    "infra-archive": "Retired configuration",
    "infra": "Server configuration and runbooks",
}
LABELS = {
    "bug": "#ee0701",
    "bugfix": "#fbca04",
    "documentation": "#0075ca",
    "enhancement": "#84b6eb",
    "urgent": "#b60205",
    "not urgent": "#cccccc",
}
MILESTONES = ["v1.0", "v1.0.1", "v2.0"]
ISSUES = [  # title, labels, milestone
    ("Disk full on srv-104", ["bug", "urgent"], "v1.0"),
    ("Disk full on srv-1040", ["bug"], "v1.0.1"),
    ("Renew the TLS certificate", ["urgent"], "v1.0"),
    ("Document the backup procedure", ["documentation"], None),
    ("Upgrade PostgreSQL to 16", ["enhancement"], "v2.0"),
    ("Login page times out", ["bug"], None),
    ("Rotate SSH keys", ["not urgent"], None),
    ("Add alerts for queue depth", ["enhancement"], "v2.0"),
    ("Retire srv-17", [], None),
]
FILES = {
    "hosts/srv-104.yaml": "size: small\n",
    "hosts/srv-1040.yaml": "size: large\n",
    "hosts/srv-17.yaml": "size: medium\n",
    "docs/backup.md": "# Backup\n\nSnapshots are taken nightly.\n",
    "deploy.sh": "#!/bin/sh\necho deploying\n",
}


def seed(api: Callable[..., Any]) -> None:
    for name in USERS:
        account = {"username": name, "email": f"{name}@example.com"}
        api("POST", "/admin/users", account | {"password": secrets.token_hex()})
    api("POST", "/orgs", {"username": "platform"})
    for name, description in REPOSITORIES.items():
        api("POST", "/user/repos", {"name": name, "description": description, "auto_init": True})
    for name in USERS[:3]:
        api("PUT", f"{MAIN}/collaborators/{name}", {"permission": "write"})
    _add_issues(api)
    _add_code(api)
    time.sleep(3)  # Gitea records pushes from a queue


def _add_issues(api: Callable[..., Any]) -> None:
    labels = {
        name: api("POST", f"{MAIN}/labels", {"name": name, "color": color})["id"]
        for name, color in LABELS.items()
    }
    milestones = {
        title: api("POST", f"{MAIN}/milestones", {"title": title})["id"] for title in MILESTONES
    }
    for title, names, milestone in ISSUES:
        issue = {"title": title, "body": "Raised at the weekly review."}
        links = {"labels": [labels[name] for name in names], "milestone": milestones.get(milestone)}
        api("POST", f"{MAIN}/issues", issue | links)
    for comment in ["The log folder holds 40 GB.", "Old logs are now compressed."]:
        api("POST", f"{MAIN}/issues/1/comments", {"body": comment})
    api("PATCH", f"{MAIN}/issues/9", {"state": "closed"})


def _add_code(api: Callable[..., Any]) -> None:
    def commit(message: str, files: dict[str, str], **branch: str) -> None:
        changes = [
            {
                "operation": "create",
                "path": path,
                "content": base64.b64encode(text.encode()).decode(),
            }
            for path, text in files.items()
        ]
        api("POST", f"{MAIN}/contents", {"message": message, "files": changes} | branch)

    commit("Describe the hosts", FILES)
    commit(
        "Add a monitoring host", {"hosts/srv-200.yaml": "size: small\n"}, new_branch="monitoring"
    )
    for name in ["release-1", "release-10"]:
        api("POST", f"{MAIN}/branches", {"new_branch_name": name})
    api("POST", f"{MAIN}/pulls", {"title": "Add monitoring", "head": "monitoring", "base": "main"})
    for tag in ["v0.9", "v0.9.1"]:
        release = {"tag_name": tag, "name": f"Release {tag}", "target_commitish": "main"}
        api("POST", f"{MAIN}/releases", release)
