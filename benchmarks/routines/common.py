"""What the routine benchmarks share: the browser benchmarks' sites, and a task on Django admin."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "browser"))

import gitea_tasks
from packaged import OFFLINE
from sites import Site, django_admin, gitea, installed_chromium

from planloop import Agent, Routine
from planloop.toolsets import Browser

__all__ = ["OFFLINE", "Site", "django_admin", "gitea", "gitea_tasks", "installed_chromium"]

FIRST = {"server": "srv-339", "size": "x-large"}


def acting(*calls: tuple[str, dict]):
    """A scripted model that makes these calls, and then says that it is done."""
    replies = iter(f"Action: {name}\nAction Input: {json.dumps(args)}" for name, args in calls)
    return lambda messages: next(replies, "Final Answer: Done.")


def admin_browser(site: Site) -> Browser:
    return Browser(f"{site.url}/admin/fleet/server/", login=site.login, args=OFFLINE)


def resizing(browser: Browser) -> Routine:
    """A routine saved from a scripted `react` run that resizes one server."""
    model = acting(
        ("type_text", {"target": "the search field", "text": FIRST["server"], "submit": True}),
        ("click", {"target": f"the {FIRST['server']} link"}),
        ("select", {"target": "Size", "option": FIRST["size"]}),
        ("click", {"target": 'the "Save" button'}),
    )
    run = Agent(model, tools=[browser], strategy="react").run("Resize srv-339 to x-large")
    return Routine.from_run(run, inputs=FIRST)


def query(site: Site, sql: str) -> list[tuple]:
    with closing(sqlite3.connect(site.login.with_name("site.sqlite3"), timeout=30)) as database:
        return database.execute(sql).fetchall()


def sizes(site: Site) -> dict[str, str]:
    return dict(query(site, "select name, size from fleet_server"))
