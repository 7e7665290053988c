import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

from planloop import Agent
from planloop.toolsets import Browser
from planloop.toolsets.browser.engine import installed_chromium
from planloop.toolsets.browser.settings import read_login
from tests.toolsets.browser.support import OFFLINE, Reply, side_by_side, visit

needs_proc = pytest.mark.skipif(not Path("/proc").is_dir(), reason="reads /proc")
WHO = {
    "/in": Reply("Welcome", headers={"Set-Cookie": "user=bo"}),
    "/": lambda request: f"Cookie: {request.headers.get('Cookie')}",
}


def marked(mark):
    """The live processes that were started with this flag."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            command = (folder / "cmdline").read_bytes()
        except OSError:
            continue
        found += [int(folder.name)] if mark.encode() in command and b"chrom" in command else []
    return found


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return met


async def test_runs_at_once_share_a_browser_and_nothing_else(site, browser):
    site.pages |= WHO

    async def sign_in_if_asked(ctx, task):
        if task == "Sign in.":
            await ctx.call("navigate", {"url": "/in"})
        await ctx.call("wait", {"seconds": 0.5})
        await ctx.call("navigate", {"url": "/"})
        return (await ctx.call("read")).value

    agent = Agent(lambda _: "", tools=[browser], strategy=sign_in_if_asked)
    runs = await asyncio.gather(agent.arun("Sign in."), agent.arun("Look."))
    assert [run.answer for run in runs] == ["Cookie: user=bo", "Cookie: None"]


def test_a_hung_page_is_an_observation(site):
    site.pages |= {
        "/": "<button onclick='for (;;);'>Hang</button><input title=Field onkeydown='for (;;);'>",
        "/ok": "Fine",
    }
    after = ("click", "Hang"), ("navigate", "/ok")
    with Browser(site.url, wait=1, args=OFFLINE) as browser:
        visits = side_by_side(
            lambda hanging: visit(browser, hanging, *after, ask=None),
            [("click", "Hang"), ("type_text", "Field", "x")],
        )
    for hanging, seen in visits.items():
        assert seen.outcomes == ["error", "error", "ok"], hanging
        assert "not responded" in seen.results[0].text
        assert "Fine" in seen.last.text


@needs_proc
def test_a_browser_that_dies_is_an_observation_and_starts_again(site):
    mark = f"--mark-{uuid.uuid4().hex}"
    site.pages["/"] = "<button>Go</button>"

    def kill_then_click(_):
        os.kill(min(marked(mark)), signal.SIGKILL)
        assert eventually(lambda: not marked(mark))
        return "click", "Go"

    seen = visit(Browser(site.url, args=[*OFFLINE, mark]), kill_then_click, ("navigate", "/"))
    assert seen.outcomes == ["error", "ok"]
    assert "navigate" in seen.results[0].text
    assert marked(mark) == []


@needs_proc
def test_no_chromium_outlives_a_killed_owner():
    mark = f"--mark-{uuid.uuid4().hex}"
    program = """import os, time; from planloop.toolsets import Browser
with Browser("demo", args=[os.environ["MARK"]]): print(flush=True); time.sleep(100)"""
    command, env = [sys.executable, "-c", program], os.environ | {"MARK": mark}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as owner:
        owner.stdout.readline()
        assert marked(mark)
        owner.kill()
    assert eventually(lambda: not marked(mark))


def test_a_missing_browser_is_named(site, monkeypatch):
    monkeypatch.setenv("PLANLOOP_CHROMIUM", "no-such-browser")
    run = Agent(lambda _: "", tools=[Browser(site.url)]).run("Look.")
    assert (run.status, "no-such-browser" in run.reason) == ("error", True)


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs a virtual screen")
def test_a_login_is_saved_privately_and_loaded(site, tmp_path):
    site.pages |= WHO | {
        "/in": Reply("<script>fetch('/seen')</script>", headers=WHO["/in"].headers)
    }
    file = tmp_path / "login.json"
    command = ["xvfb-run", "-a", sys.executable, "-m", "planloop", "login", f"{site.url}/in"]
    with subprocess.Popen([*command, "-o", file], stdin=subprocess.PIPE) as signing_in:
        assert eventually(lambda: "/seen" in site.requests)
        signing_in.communicate(b"\n")
    assert (signing_in.returncode, file.stat().st_mode & 0o777) == (0, 0o600)
    assert "user=bo" in visit(Browser(site.url, login=file, args=OFFLINE)).opening


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_login_opens_however_it_was_saved(tmp_path, encoding):
    cookie = {"name": "user", "value": "bö", "domain": "example.com", "path": "/"}
    file = tmp_path / "login.json"
    file.write_text(json.dumps({"format": 1, "cookies": [cookie], "origins": []}), encoding)
    assert read_login(file)["cookies"] == [cookie]
    file.write_text(json.dumps({"format": 2, "cookies": []}))
    with pytest.raises(ValueError, match="newer planloop"):
        read_login(file)


def test_attaching_uses_the_users_login_and_fences_only_its_own_tabs(site, other, tmp_path):
    other.pages["/"] = "<script>setTimeout(() => location.reload(), 300)</script>"
    site.pages |= WHO | {
        "/in": Reply(f"<script>location = '{other.url}'</script>", headers=WHO["/in"].headers)
    }
    site.pages["/out"] = (
        f"<a href={other.url}/away>Out</a> <a href={other.url}/away target=_blank>Tab</a>"
    )
    flags = [
        "--headless",
        "--remote-debugging-port=0",
        f"--user-data-dir={tmp_path}",
        "--disable-gpu",
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",  # half the cost of a tab
    ]
    flags += ["--disable-background-networking", "--no-first-run", *OFFLINE]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [installed_chromium(), *flags, f"{site.url}/in"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as chrome:
        try:
            assert eventually(lambda: other.requests)
            port = (tmp_path / "DevToolsActivePort").read_text().split()[0]
            with Browser(site.url, attach=f"http://127.0.0.1:{port}") as browser:
                seen = visit(browser, ("navigate", "/out"), ("click", "Out"), ("click", "Tab"))
                before = len(other.requests)
                assert eventually(lambda: len(other.requests) > before + 1)
            assert chrome.poll() is None
        finally:
            chrome.terminate()
    assert "user=bo" in seen.opening
    assert seen.outcomes == ["ok", "error", "error"]
    assert "/away" not in other.requests
