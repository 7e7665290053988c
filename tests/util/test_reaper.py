import os
import subprocess
import sys

import pytest

from planloop.util.reaper import reaped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands over orphans")

# It leaves the command's group and session, and holds the output open for as long as it lives.
DAEMON = "setsid sh -c 'echo $$; exec sleep 100' &"
PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


def start(script, **options):
    return subprocess.Popen(reaped(["sh", "-c", script], **options), text=True, **PIPES)


def assert_gone(pid):
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.parametrize(("script", "status"), [("true", 0), ("exit 3", 3), ("kill -9 $$", 137)])
def test_the_commands_status_is_passed_on(script, status):
    with start(script) as process:
        assert process.wait() == status


def test_a_missing_program_is_named():
    done = subprocess.run(reaped(["no-such-program"]), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (127, "no-such-program: No such file or directory\n")


@pytest.mark.parametrize("stop", [lambda p: p.stdin.close(), lambda p: p.terminate()])
def test_a_daemon_ends_when_the_command_is_stopped(stop):
    with start(f"{DAEMON} sleep 100") as process:
        daemon = int(process.stdout.readline())
        stop(process)
        assert process.wait() == 143
    assert_gone(daemon)


def test_a_server_has_the_input_and_its_daemon_ends_with_it():
    with start(f"{DAEMON} read status; exit $status", server=True) as process:
        daemon = int(process.stdout.readline())
        assert process.communicate("4\n") == ("", "(exit status 4)\n")
    assert process.returncode == 4
    assert_gone(daemon)


def test_a_server_is_asked_to_stop_before_it_is_killed():
    with start("trap 'echo saved; exit' TERM; echo up; read line", server=True) as process:
        assert process.stdout.readline() == "up\n"
        process.terminate()
        assert (process.stdout.read(), process.wait()) == ("saved\n", 0)
