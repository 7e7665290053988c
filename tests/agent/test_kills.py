"""kill -9 at seeded points, in the middle of trace lines and on either side of each effect."""

import json
import os
import subprocess
import sys

import pytest

from tests.agent.crashing import SCENES
from tests.support import ROOT

TRIALS = 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.parametrize("scene", SCENES)
def test_a_killed_run_resumes_to_the_same_end(scene, tmp_path, record_property):
    command = [sys.executable, "-m", "tests.agent.crashing", tmp_path, scene, str(TRIALS)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    expected, trials = found["expected"], found["trials"]
    assert expected["status"] == "finished"
    assert expected["calls"][0] == len(SCENES[scene][1])
    assert len(trials) == TRIALS
    for fuse, trial in trials.items():
        if scene == "custom":  # its parallel branches order in whichever order they get there
            trial["outcome"]["ordered"].sort(key=expected["ordered"].index)
        assert trial["outcome"] == expected, fuse
        assert trial["replayed"] == expected["answer"], fuse
        assert (trial["answered_twice"], trial["in_sequence"]) == (0, True), fuse
        assert trial["unrecorded_requests"] <= 0, fuse
    record_property("runs", len(trials))
    record_property("kills", sum(trial["kills"] for trial in trials.values()))
    record_property("pauses", sum(len(trial["choices"]) for trial in trials.values()))
