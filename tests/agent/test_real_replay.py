"""Runs recorded from llama.cpp's server replay exactly once it has been stopped."""

import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from planloop import Agent, Budget, Model
from tests.models.test_live import TASK, harbour
from tests.support import ROOT, TINY

SERVE = """
import sys
from planloop.models.local import _server_for
server = _server_for(sys.argv[1])
print(server.url, server.key, flush=True)
sys.stdin.read()
"""


@pytest.mark.real_model
@pytest.mark.timeout(1800)
def test_real_runs_replay_with_the_server_stopped(tmp_path):
    def agent(strategy, key=None):
        # Sampling, so that asking again would not give the same replies.
        params = {"temperature": 0.7, "max_tokens": 40}
        model = Model(f"chat:m@{url}", api_key=key, params=params, small=True)
        budget = Budget(llm_calls=3)
        return Agent(model, tools=[harbour], strategy=strategy, budget=budget, store=tmp_path)

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVE, TINY], cwd=ROOT, **pipes) as server:
        try:
            url, key = server.stdout.readline().split()
            runs = {name: agent(name, key).run(TASK) for name in ("auto", "react", "cot-sc:2")}
        finally:
            server.kill()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(url).port))
    for name, run in runs.items():
        assert run.usage.output_tokens > 0, run.reason
        assert agent(name).replay(run.id) == run
