"""Django's admin, the Oscar shop and Wagtail, from PyPI, in environments of their own."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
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

PROJECTS = Path(__file__).parent / "projects"


def django_admin() -> AbstractContextManager[Site]:
    """Customers and their servers. The site's root leads to /admin/."""
    return _project("fleet", "operator", "/admin/login/", {})


def oscar() -> AbstractContextManager[Site]:
    """A shop. The user has a basket, addresses and orders, and may use /dashboard/."""
    button = {"login_submit": "Log In"}
    return _project("shop", "operator@example.com", "/accounts/login/", button, prefix="login-")


def wagtail() -> AbstractContextManager[Site]:
    """A museum's pages, users, groups, redirects and documents, managed at /admin/."""
    return _project("cms", "operator", "/admin/login/", {}, requirements="cms/requirements.txt")


@contextmanager
def _project(
    name: str,
    username: str,
    form: str,
    button: dict[str, str],
    prefix: str = "",
    requirements: str = "requirements.txt",
) -> Iterator[Site]:
    django = [python_environment("django", PROJECTS / requirements), "-m", "django"]
    variables = os.environ | {
        "PYTHONPATH": str(PROJECTS),
        "DJANGO_SETTINGS_MODULE": f"{name}.settings",
        "SITE_PASSWORD": PASSWORD,
    }

    def seed(folder: Path) -> None:
        folder.mkdir()
        for command in (["migrate", "--run-syncdb"], ["shell", "-c", f"import {name}.seed"]):
            subprocess.run([*django, *command, "-v0"], check=True, cwd=folder, env=variables)

    sources = [*PROJECTS.glob("*.*"), *(PROJECTS / name).glob("*.*")]
    seeded, port = cached(f"{name}-data", seed, *sorted(sources)), free_port()
    command = [*django, "runserver", "--noreload", "--skip-checks", f"127.0.0.1:{port}"]
    with scratch(seeded) as folder, serving(command, port, cwd=folder, env=variables) as url:
        fields = {f"{prefix}username": username, f"{prefix}password": PASSWORD} | button
        yield Site(url, username, PASSWORD, save_login(url + form, fields, folder / "login.json"))
