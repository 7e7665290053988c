"""A batch on Django admin that is killed half-way and run again, graded in its database.

Usage: python benchmarks/routines/batch.py [--rows 200] [--concurrency 1]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from common import FIRST, Site, admin_browser, django_admin, query, resizing, sizes

# Each is the start or the end of names that do exist, or lies just past them.
ABSENT = ["srv-10", "srv-1", "srv-33", "rv-104", "104", "srv-1050", "srv-340", "srv-10400"]
ABSENT += ["srv-20", "srv-0104", "Alder Books"]
TABLES = ("fleet_server", "fleet_customer", "fleet_contact")


def choose_rows(site: Site, count: int) -> dict[str, str]:
    """Each name with its new size. srv-104 is among them, and half of srv-1040 to srv-1049."""
    now, chance = sizes(site), random.Random(6)
    alike = ["srv-104", *(f"srv-{number}" for number in range(1040, 1050, 2))]
    others = [name for name in sorted(now) if len(name) == 7 and name not in (*alike, "srv-339")]
    absent = ABSENT[: max(count // 15, 1)]
    names = [*alike, *absent, *chance.sample(others, count - len(alike) - len(absent))]
    chance.shuffle(names)
    return {name: "medium" if now.get(name) == "large" else "large" for name in names}


def saves(site: Site) -> Counter[str]:
    """Django logs each save, even one that changes nothing."""
    logged = Counter(name for (name,) in query(site, "select object_repr from django_admin_log"))
    return logged - Counter([FIRST["server"]])


def records(site: Site) -> set[tuple]:
    return {(table, *row) for table in TABLES for row in query(site, f"select * from {table}")}


def finished(command: list[str]) -> tuple[int, dict]:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    return done.returncode, json.loads(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--concurrency", default="1")
    given = parser.parse_args()
    with django_admin() as site, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["PLANLOOP_HOME"] = str(folder / "runs")
        routine = resizing(admin_browser(site))
        routine.save(folder / "resize.yaml")
        print(routine, flush=True)
        wanted, before, old = choose_rows(site, given.rows), records(site), sizes(site)
        lines = ["Resizes für Mai;", ";", "Server;SIZE", *(f"{k};{v}" for k, v in wanted.items())]
        (folder / "rows.csv").write_bytes("\r\n".join(lines).encode("cp1252"))
        command = [sys.executable, "-m", "planloop", "routine", "run", str(folder / "resize.yaml")]
        command += ["--inputs", str(folder / "rows.csv"), "--login", str(site.login), "--json"]
        command += ["--concurrency", given.concurrency]

        started = time.monotonic()
        with subprocess.Popen(command) as process:
            # Just as a save lands, which is the worst moment: it is made, and not yet recorded.
            while process.poll() is None and saves(site).total() < given.rows // 2:
                time.sleep(0.02)
            process.kill()
        print(f"Killed after {saves(site).total()} saves.")
        status, batch = finished(command)
        if doubtful := [row for row in batch["rows"] if row["outcome"] == "unknown"]:
            # What a person would do: look at the site, and say which of them took effect.
            done = [row["number"] for row in doubtful if saves(site)[row["inputs"]["server"]]]
            print(
                f"Exit status {status}: {len(doubtful)} unknown, of which {len(done)} took effect."
            )
            flags = [f"--done={number}" for number in done]
            status, batch = finished([*command, *flags, "--unknown=retry"])
        seconds = time.monotonic() - started

        existing = {name: size for name, size in wanted.items() if name in old}
        failed = {row["inputs"]["server"] for row in batch["rows"] if row["outcome"] == "failed"}
        touched = {record[2] for record in records(site) ^ before}
        findings = {
            "each existing row was saved exactly once": saves(site) == Counter(list(existing)),
            "each has its new size": sizes(site) == old | existing,
            "no other record was touched": touched == existing.keys(),
            "just the missing rows were reported": failed == wanted.keys() - existing.keys(),
            "the model was never asked": batch["llm_calls"] == 0,
        }
    print(f"{len(wanted)} rows in {seconds:.0f} s; exit status {status}; {batch['counts']}")
    for finding, holds in findings.items():
        print("yes" if holds else "NO ", finding)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
