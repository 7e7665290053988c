import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from planloop.bench.runner.arms import Arm
from planloop.bench.runner.cluster import pack
from planloop.bench.runner.player import Design
from planloop.bench.suites.loader import chosen, load_suite
from tests.bench.ray_cluster import SETTINGS, ray_cluster
from tests.bench.support import SHOP, command, lines, shop_files

#: Work is slow until worker1 has joined. From item7 on, that node hangs until it is killed.
ON_A_NODE = """
    if node := os.environ.get("NODE"):
        Path(SIGNS, node).touch()
        time.sleep(0 if Path(SIGNS, "worker1").exists() else 3)
    if node == "worker1" and int(product[4:]) >= 7:
        Path(SIGNS, "hanging").touch()
        time.sleep(600)
    cart.append(product)
"""


def outcomes(folder):
    found = [line | {"trace": 0, "usage": line["usage"] | {"seconds": 0}} for line in lines(folder)]
    return sorted(found, key=lambda line: (line["task"], line["arm"], line["repeat"]))


@pytest.mark.timeout(240)
def test_two_workers_give_a_local_runs_results_though_one_is_killed(tmp_path, tmp_path_factory):
    pytest.importorskip("ray")
    hanging = tmp_path_factory.mktemp("signs") / "hanging"
    code = f"import os, time\nfrom pathlib import Path\nSIGNS = {str(hanging.parent)!r}\n"
    code += SHOP.replace("\n    cart.append(product)\n", ON_A_NODE)
    arguments = ["bench", *shop_files(tmp_path, 20, code), "--concurrency=4", "-o"]
    command(*arguments, tmp_path / "local")
    out = tmp_path / "ray"
    with ray_cluster(hidden=tmp_path) as (address, kill_worker1):
        leader = subprocess.Popen(
            [sys.executable, "-m", "planloop", *arguments, out, "--ray", address],
            env=os.environ | SETTINGS,
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            while not hanging.exists() and leader.poll() is None:
                time.sleep(0.1)
            kill_worker1()
            said = leader.communicate(timeout=150)[1]
        finally:
            leader.kill()
    assert leader.returncode == 0, said
    assert "A worker was lost" in said
    assert outcomes(out) == outcomes(tmp_path / "local")
    traces = {out / line["trace"] for line in lines(out)}
    assert (len(traces), traces) == (40, set((out / "traces").iterdir()))


def test_a_python_suite_is_loaded_again_from_the_files_that_were_sent(tmp_path, monkeypatch):
    here = tmp_path / "leader"
    (here / "data").mkdir(parents=True)
    (here / "data" / "answers.txt").write_text("a b c")
    (here / ".env").write_text("KEY=secret")
    (here / "sent_suite.py").write_text(
        "from pathlib import Path\nfrom planloop.bench import Task\n"
        "SUITE = [Task(task='?', answer=a) for a in Path('data/answers.txt').read_text().split()]"
    )
    monkeypatch.chdir(here)
    suite = chosen(load_suite("sent_suite.py"), ["3"], None, 0)
    shipment = pack(Design(suite=suite, arms=[Arm("x")], judge=None, check_timeout=0))
    assert sorted(Path(name).name for name in shipment.files) == ["answers.txt", "sent_suite.py"]
    here.rename(tmp_path / "gone")
    design, _ = shipment.unpack(tmp_path / "worker")
    assert [(task.id, task.answer) for task in design.suite.tasks] == [("3", "c")]
