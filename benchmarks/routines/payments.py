"""A batch of payments under every fault at once, or at scale.

Usage: python benchmarks/routines/payments.py chaos|ROWS

`chaos` pays 1,000 rows through an MCP server that dies, to a bank that hangs up after committing.
The batch is killed 100 times, and LibreOffice saves its rows and results again in between.
With a number, that many rows run with no faults, for the time and memory of each.
"""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROUTINE = """\
format: 2
task: Pay ${name}
inputs: {name: Ann, amount: 1.5, day: '2026-01-31'}
program: |
  pay(name=name, amount=amount, day=day)
"""
SERVER = """\
import json, os, random, sys, urllib.request
from mcp.server import MCPServer

server = MCPServer("bank")

@server.tool()
def pay(name: str, amount: float, day: str) -> str:
    urllib.request.urlopen(sys.argv[1], json.dumps([name, amount, day]).encode())
    if random.random() < 0.01:
        os._exit(1)
    return "Paid."

server.run()
"""
COMMAND = [sys.executable, "-m", "planloop", "routine", "run", "pay.yaml", "--json"]
COMMAND += ["--inputs", "rows.csv"]


class Bank(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.paid.append(
            tuple(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        )
        if self.server.chance.random() > 0.02:
            self.send_response(200)
            self.end_headers()

    def log_message(self, *args):
        pass


def write_rows(count):
    rows = [(f"Payee {n}", f"{10 + n % 90}.50", f"2026-03-{1 + n % 28:02}") for n in range(count)]
    Path("pay.yaml").write_text(ROUTINE)
    Path("rows.csv").write_text("name,amount,day\n" + "".join(f"{','.join(r)}\n" for r in rows))
    return Counter((name, float(amount), day) for name, amount, day in rows)


def save_again(file, *kinds):
    """Through each of these formats in turn, and back under its own name."""
    office = [
        "soffice",
        f"-env:UserInstallation={Path('profile').absolute().as_uri()}",
        "--headless",
    ]
    source = Path(file)
    for number, kind in enumerate(kinds):
        converting = [*office, "--convert-to", kind, "--outdir", f"saved{number}", source]
        subprocess.run(converting, check=True, capture_output=True)
        source = Path(f"saved{number}", source.name).with_suffix(f".{kind}")
    shutil.copy(source, file)


def chaos():
    wanted, bank, chance = (
        write_rows(1000),
        ThreadingHTTPServer(("127.0.0.1", 0), Bank),
        random.Random(1),
    )
    bank.paid, bank.chance = [], random.Random(2)
    threading.Thread(target=bank.serve_forever, daemon=True).start()
    Path("bank.py").write_text(SERVER)
    mcp = f"{sys.executable} bank.py http://127.0.0.1:{bank.server_port}"
    command, kills, settled = [*COMMAND, "--results", "out.xlsx", "--mcp", mcp], 0, Counter()
    while kills < 100:
        stop_at = len(bank.paid) + chance.randint(1, 9)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as one:
            while one.poll() is None and len(bank.paid) < stop_at:
                time.sleep(0.002)
            time.sleep(chance.random() * 0.02)
            kills += (was_killed := one.poll() is None)
            one.kill()
        if was_killed and kills % 20 == 10:
            save_again("rows.csv", "ods", "csv")
            save_again("out.xlsx", "ods", "xlsx")
    flags = []
    while True:
        done = subprocess.run([*command, *flags], capture_output=True, text=True)
        batch = json.loads(done.stdout)
        if done.returncode == 0:
            break
        # What a person would do: look at the bank, and say which rows took effect.
        unknown = [row for row in batch["rows"] if row["outcome"] == "unknown"]
        payees = {name for name, *_ in bank.paid}
        flags = [f"--done={row['number']}" for row in unknown if row["inputs"]["name"] in payees]
        settled.update(done=len(flags), retried=len(unknown) - len(flags))
        flags.append("--unknown=retry")
    paid = Counter(bank.paid)
    print(f"{kills} kills; unknown rows: {dict(settled)}; in the end: {batch['counts']}")
    print(f"Paid twice or wrongly: {(paid - wanted).total()}. Not paid: {(wanted - paid).total()}.")
    print("The rows' second line is now:", Path("rows.csv").read_text().splitlines()[1])


def scale(count):
    write_rows(count)
    Path("bank.py").write_text("async def pay(name: str, amount: float, day: str) -> None: ...\n")
    started = time.monotonic()
    done = subprocess.run([*COMMAND, "--tools", "bank.py"], capture_output=True, check=True)
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    times = (1000 * one / count for one in (seconds, used.ru_utime + used.ru_stime))
    print(json.loads(done.stdout)["counts"], f"{used.ru_maxrss / 1024:.0f} MB at the peak")
    print("{:.1f} ms a row, and {:.1f} of CPU".format(*times))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["PLANLOOP_HOME"] = folder
        chaos() if sys.argv[1] == "chaos" else scale(int(sys.argv[1]))
