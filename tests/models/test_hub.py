"""Getting the embedded model, from a stand-in for the hub's client."""

import json
import logging
from types import SimpleNamespace

import huggingface_hub
import pytest

from planloop import Agent
from planloop.core.model import ModelError
from planloop.models import convert, hub, progress


class Refused(OSError):
    response = SimpleNamespace(status_code=403)


@pytest.fixture
def repositories(tmp_path, monkeypatch):
    found = {}

    def listing(repository):
        if repository not in found:
            raise Refused
        return list(found[repository])

    def download(repository, name, **options):
        content = found[repository][name]
        if isinstance(content, BaseException):
            raise content
        (tmp_path / name).write_text(content)
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "list_repo_files", listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return found


CHECKPOINT = {
    "config.json": json.dumps({"model_type": "llama", "vocab_size": 49152}),
    "model.safetensors": "weights",
}


def converting(repository, checkpoint, target):
    target.write_text(f"converted {(checkpoint / 'model.safetensors').read_text()}")


def test_the_preferred_model_is_taken_and_then_the_hub_is_left_alone(repositories):
    names = ["m-Q8_0.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "README.md"]
    repositories[hub.PREFERRED] = dict.fromkeys(names, "GGUF")
    assert hub.model_file(None).name == "m-Q4_K_M.gguf"
    repositories.clear()
    assert hub.model_file(None).name == "m-Q4_K_M.gguf"


def test_every_shard_is_fetched(repositories, tmp_path):
    shards = [f"m-q4_0-0000{n}-of-00002.gguf" for n in (1, 2)]
    repositories["a/b"] = dict.fromkeys([*shards, "m-f16.gguf"], "GGUF")
    assert hub.model_file("a/b").name == shards[0]
    assert sorted(file.name for file in tmp_path.glob("*.gguf")) == shards


def test_a_refusal_is_said_in_one_line_and_the_fallback_is_converted_once(
    repositories, monkeypatch, caplog
):
    repositories[hub.FALLBACK] = CHECKPOINT
    monkeypatch.setattr(convert, "convert", converting)
    with caplog.at_level(logging.WARNING, "planloop"):
        file = hub.model_file(None)
        repositories.clear()
        assert hub.model_file(None) == file
    assert file.read_text() == "converted weights"
    assert caplog.messages == [
        f"The hub refused {hub.PREFERRED} (HTTP 403). Using {hub.FALLBACK} instead."
    ]


def test_an_interrupted_conversion_leaves_nothing_in_use(repositories, monkeypatch):
    def interrupted(repository, checkpoint, target):
        target.write_text("half")
        raise KeyboardInterrupt

    repositories[hub.FALLBACK] = CHECKPOINT
    monkeypatch.setattr(convert, "convert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hub.model_file(None)
    monkeypatch.setattr(convert, "convert", converting)
    assert hub.model_file(None).read_text() == "converted weights"


def test_a_broken_download_is_an_error_and_does_not_settle_for_the_fallback(repositories):
    repositories[hub.PREFERRED] = {"m.gguf": ConnectionError("reset")}
    repositories[hub.FALLBACK] = CHECKPOINT
    run = Agent("local").run("go")
    assert (run.status, run.usage.llm_calls) == ("error", 0)
    assert f"{hub.PREFERRED} could not be downloaded" in run.reason
    repositories[hub.PREFERRED] = {"m.gguf": "GGUF"}
    assert hub.model_file(None).name == "m.gguf"


def test_another_family_is_refused_before_its_weights_are_fetched(repositories):
    repositories["a/b"] = {"config.json": "{}", "model.safetensors": AssertionError("fetched")}
    with pytest.raises(ModelError, match="holds no GGUF"):
        hub.model_file("a/b")


def test_a_file_that_llama_cannot_load_is_an_error(tmp_path):
    file = tmp_path / "torn.gguf"
    file.write_bytes(b"GGUF\x03\0\0\0")
    run = Agent(f"local:{file}").run("go")
    assert run.status == "error"
    assert "torn.gguf" in run.reason


def test_a_log_gets_a_line_of_progress_now_and_then(capsys, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("tqdm.std.time", lambda: clock.now)
    with progress.ProgressBar(total=1000, desc="weights") as bar:
        for clock.now in range(1, 51):
            bar.update(20)
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(",")[0] for line in lines] == [
        *(f"weights: {n}%" for n in (30, 60, 90)),
        "",
    ]
