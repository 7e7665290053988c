"""Files that come with a task."""

import base64
import json
from dataclasses import replace

import pytest

from planloop import Agent, Model
from planloop.models.providers import PRESETS
from tests.agent.support import Shop
from tests.models.wire import APIS, KEY, assert_valid, says, spec
from tests.support import PNG, Script, program
from tests.toolsets.documents.support import pdf

RECEIPT = pdf("Total 41.50")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("hosted", [True, False])
def test_a_pdf_goes_in_the_providers_own_form_or_as_its_text(serve, api, hosted):
    server = serve(says(api, "hi"))
    kind = {"chat": "openrouter", "responses": "openai"}.get(api, api)
    model = Model(spec(api, server), api_key=KEY)
    model._backend._api._preset = PRESETS[kind]
    model._backend.address = replace(model._backend.address, hosted=hosted)
    Agent(model).run("Total?", attachments=[("receipt.pdf", RECEIPT), PNG])
    assert_valid(api, server.requests[0])
    sent = json.dumps(server.requests[0])
    assert (base64.b64encode(RECEIPT).decode() in sent, "41.50" in sent) == (hosted, not hosted)
    assert base64.b64encode(PNG).decode() in sent


def test_a_scan_is_shown_as_a_picture():
    Agent(model := Script("Hi")).run("Read", attachments=[pdf(None)])
    assert model.prompts[0][-1].images[0].startswith(b"\xff\xd8")


def test_a_long_file_is_cut_for_the_model_whole_for_a_program_and_outlives_its_path(tmp_path):
    (file := tmp_path / "list.txt").write_text("lamp\n" * 5000 + "rug")
    shop = Shop()
    script = Script(program("finish(order(read_attachment('list.txt').split()[-1]))"))
    options = {"store": tmp_path / "runs", "approve": lambda call: "pause"}
    agent = Agent(Model(script, context_tokens=2000), tools=shop.tools, **options)
    run = agent.run("Order the last one", attachments=[file])
    file.unlink()
    assert ("[Cut at" in script.last(), agent.resume(run, approve=True).answer) == (
        True,
        "receipt-rug",
    )


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([("big.txt", b"x" * 20_000_001)], "big.txt is over the limit"),
        (["nowhere.pdf"], "nowhere.pdf cannot be read"),
        ([("a.pdf", pdf("x", encrypted=True))], "needs a password"),
        ([("a.bin", bytes(range(256)) * 9)], "binary data"),
        ([PNG] * 21, "at most 20"),
    ],
    ids=["large", "missing", "locked", "binary", "many"],
)
def test_a_bad_one_is_refused_and_nothing_is_stored(given, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        Agent(Script(), store=tmp_path / "runs").run("Read", attachments=given)
    assert not (tmp_path / "runs").exists()
