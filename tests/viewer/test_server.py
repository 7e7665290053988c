"""Who the server answers, and with what."""

import json
import shutil
from contextlib import closing
from http.client import HTTPConnection

import pytest

from planloop.trace.folder import FolderStore, stored_file
from planloop.viewer.server import Viewer
from tests.support import serving
from tests.viewer.support import TASK, append, cut_after, file_of, react_run


def get(viewer, path, headers=None, secret=None):
    with closing(HTTPConnection(*viewer.server_address)) as connection:
        start = f"/{viewer.secret}/" if secret is None else secret
        connection.request("GET", start + path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def data(viewer, path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(get(viewer, path)[1], parse_constant=refuse)


def test_it_listens_on_loopback_with_a_secret_of_its_own(viewer, store):
    with Viewer(FolderStore(store)) as other:
        assert other.secret != viewer.secret
    assert viewer.server_address[0] == "127.0.0.1"


@pytest.mark.parametrize("start", ["/", "//", "/guess/", "/%00/", "/{short}/", "/{whole}x/"])
def test_a_local_user_without_the_secret_gets_nothing(viewer, store, start):
    start = start.format(short=viewer.secret[:-1], whole=viewer.secret)
    for path in ("", "runs", f"runs/{react_run(store).id}"):
        assert get(viewer, path, secret=start) == (
            403,
            "Open the whole address that `planloop view` printed.",
        )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "rebound.test"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Host": "localhost:80@rebound.test"}, 403),
        ({"Host": ""}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_it_answers_only_its_own_name_and_page(viewer, store, headers, status):
    react_run(store)
    answer, body = get(viewer, "runs", headers)
    assert (answer, TASK in body) == (status, status == 200)


def test_no_address_leads_out_of_the_store(viewer, store):
    outside = shutil.copy(file_of(store, react_run(store)), store.parent / "outside.jsonl")
    absolute = str(outside.with_suffix("")).replace("/", "%2F")
    for name in ("../outside", "..%2Foutside", absolute, "file:outside", "%00", "x" * 5000, ""):
        status, body = get(viewer, f"runs/{name}")
        assert (status, TASK in body) == (404, False)


def test_a_trace_from_elsewhere_can_be_named_at_the_start(store, tmp_path):
    file = file_of(store, react_run(store)).rename(tmp_path / "my run.jsonl")
    with serving(Viewer(FolderStore(store), stored_file(file))) as viewer:
        name = viewer.url.partition("#/run/")[2]
        assert data(viewer, f"runs/{name}")["heading"]["task"] == TASK
        assert [run["name"] for run in data(viewer, "runs")["runs"]] == ["file:my run"]


def test_the_list_follows_the_folder(viewer, store):
    assert data(viewer, "runs?page=nonsense")["stored"] == 0
    passed, failed = react_run(store, "kettle"), react_run(store)
    file, ending = file_of(store, failed), failed.trace[-1].data
    cut_after(file, "tool_result")
    assert data(viewer, "runs")["counts"] == {"passed": 1, "unfinished": 1}
    append(file, ("", "run_end", ending | {"usage": {"usd": float("nan")}}))
    listed = data(viewer, "runs?page=99")
    assert [(run["id"], run["group"]) for run in listed["runs"]] == [
        (failed.id, "failed"),
        (passed.id, "passed"),
    ]
    file.unlink()
    assert data(viewer, "runs")["counts"] == {"passed": 1}
    assert "cannot be read" in data(viewer, f"runs/{failed.id}")["error"]
