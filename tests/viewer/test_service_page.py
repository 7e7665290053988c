"""The example service's own page, in the browser that the viewer's tests use."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.request import urlopen

from playwright.sync_api import expect

from tests.postgres import free_port
from tests.support import ROOT, program
from tests.toolsets.mcp.support import eventually

REFUNDS = """
order = ask_user("Which order?")
refund(int(order), 58)
refund(3, 5000)
finish("Both are <b>refunded</b>.")
"""


def is_up(address):
    try:
        urlopen(address).close()
    except OSError:
        return False
    return True


def test_a_double_click_on_approve_pays_one_refund(page, serve, tmp_path):
    port, model = free_port(), serve(program(REFUNDS)).model
    command = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT / "examples/service", "app:app"]
    environment = os.environ | {"PLANLOOP_MODEL": model}

    def refunds():
        with closing(sqlite3.connect(tmp_path / "books.sqlite")) as books:
            return books.execute("select number, dollars from refunds").fetchall()

    def say(text):
        page.get_by_label("Message").fill(text)
        page.get_by_role("button", name="Send").click()

    with subprocess.Popen([*command, "--port", str(port)], cwd=tmp_path, env=environment) as worker:
        try:
            eventually(lambda: is_up(f"http://127.0.0.1:{port}/queue"))
            page.goto(f"http://127.0.0.1:{port}/?customer=c-7")
            say("I want my money back")
            expect(page.get_by_text("Which order?")).to_be_visible()
            say("1")
            page.get_by_role("button", name="Approve").evaluate("b => { b.click(); b.click(); }")
            expect(page.get_by_role("listitem")).to_contain_text("5000")
            assert refunds() == [(1, 58)]
            page.get_by_role("button", name="Approve").click()
            expect(page.locator("#turns")).to_contain_text("Both are <b>refunded</b>.")
            assert refunds() == [(1, 58), (3, 5000)]
        finally:
            worker.kill()
