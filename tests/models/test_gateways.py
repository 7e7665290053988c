"""Keys, headers, addresses and certificates, and the ways in which servers cut corners."""

import json
import ssl
import subprocess
from itertools import count

import pytest

from planloop import Agent, Budget, Message, Model
from planloop.core.messages import ToolCall
from planloop.core.model import ContextFull
from planloop.models import transport
from planloop.models.schemas import as_parameters
from planloop.models.spec import resolve
from tests.models.wire import APIS, KEY, ask, assert_valid, says, spec
from tests.support import PNG, ChatServer, Script, completion, program, serving


def test_no_key_reaches_a_trace_by_any_way(serve, tmp_path):
    def check(run):
        raise RuntimeError(f"with {KEY}")

    other, third = "gw-0123456789abcdef", "gw-fedcba9876543210"
    server = serve(f"Your keys: {KEY} {other} {third}")
    params = {"extra_headers": {"X-Old": f"Bearer {third}"}, "user": KEY}
    model = Model(server.model, api_key=KEY, headers={"X-Gateway-Key": other}, params=params)
    run = Agent(model, store=tmp_path, instructions=KEY).run(f"Say {KEY}", check=check)
    stored = (tmp_path / f"{run.id}.jsonl").read_text() + repr(run)
    assert not [secret for secret in (KEY, other, third) if secret in stored]
    assert (server.headers[0]["X-Gateway-Key"], server.headers[0]["X-Old"]) == (
        other,
        f"Bearer {third}",
    )


@pytest.mark.parametrize(("kind", "api"), [("openai", "responses"), ("anthropic", "anthropic")])
def test_a_gateways_key_goes_to_the_gateway(serve, monkeypatch, kind, api):
    server = serve(says(api, "hi"))
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", KEY)
    monkeypatch.setenv(f"{kind.upper()}_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
    assert resolve(f"{kind}:m")[0].address.url.startswith("http://127.0.0.1")
    assert Agent(f"{kind}:m").run("Go").answer == "hi"
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8080", "http://127.0.0.1:8080"),
        ("gpu.test", "http://gpu.test:11434"),
        ("https://gpu.test/llm/", "https://gpu.test/llm"),
        ("[::1]:9", "http://[::1]:9"),
    ],
)
def test_ollama_host(monkeypatch, host, base):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert resolve("ollama:m")[0].address.url == f"{base}/v1/chat/completions"


@pytest.mark.parametrize(
    ("kind", "name", "base", "end"),
    [
        ("responses", "my-deployment", "/openai/v1", "/responses"),
        ("chat", "openai.gpt-oss-120b-1:0", "/openai/v1", "/chat/completions"),
        (
            "gemini",
            "google/m",
            "/v1/projects/p/locations/global/endpoints/openapi",
            "/chat/completions",
        ),
    ],
    ids=["Azure", "Bedrock", "Vertex"],
)
def test_a_clouds_recipe_with_a_token_that_is_renewed(serve, kind, name, base, end):
    numbers, api = count(), "responses" if kind == "responses" else "chat"
    server = serve({"status": 500}, says(api, f"{KEY}-1"))
    address = f"{kind}:{name}@http://127.0.0.1:{server.server_port}{base}"
    run = Agent(Model(address, api_key=lambda: f"{KEY}-{next(numbers)}")).run("Go")
    assert (server.paths[0], server.requests[0]["model"], run.answer) == (base + end, name, "[key]")
    assert [one["Authorization"] for one in server.headers] == [f"Bearer {KEY}-{n}" for n in (0, 1)]


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_companys_own_authority(tmp_path, monkeypatch, variable):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*making.split(), *more], check=True, capture_output=True)
    context, server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ChatServer(["hi"])
    context.load_cert_chain(certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with serving(server):
        agent = Agent(server.model.replace("http:", "https:"))
        assert "set SSL_CERT_FILE" in agent.run("Go").reason
        monkeypatch.setenv(variable, str(certificate))
        assert agent.run("Go").answer == "hi"


def test_a_cap_that_only_the_api_demands_is_lowered_until_it_is_taken(serve):
    refused = {"status": 400, "body": {"error": {"message": "max_tokens is too large"}}}
    server = serve(refused, refused, says("anthropic", "hi"))
    agent = Agent(spec("anthropic", server))
    assert [agent.run("Go").answer for _ in range(2)] == ["hi"] * 2
    assert [request["max_tokens"] for request in server.requests] == [16384, 8192, 4096, 4096]
    run = Agent(serve(refused).model, budget=Budget(plan_tokens=9000)).run("Go")
    assert "refused the cap on output" in run.reason


@pytest.mark.parametrize("ending", ["insufficient_system_resource", "error", "abort"])
def test_a_reply_that_did_not_end_normally_is_never_the_answer(serve, ending):
    assert Agent(serve(completion("Par", finish=ending), "Paris").model).run("Go").answer == "Paris"


@pytest.mark.parametrize("status", [429, 529])
def test_a_busy_server_is_waited_for_for_about_a_minute(serve, monkeypatch, status):
    waits, sleep = [], transport.asyncio.sleep
    server = serve({"status": status})
    monkeypatch.setattr(transport, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(transport.asyncio, "sleep", lambda time: waits.append(time) or sleep(0))
    assert Agent(server.model).run("Go").status == "error"
    assert 50 < sum(waits) < 75


def test_a_run_does_not_go_on_from_a_prompt_that_ollama_trimmed(serve):
    written = []
    look, write = program("print('word ' * 1500)"), program("write()")
    server = serve(completion(look, usage=(3000, 9)), completion(write, usage=(1700, 9)))

    def write():
        written.append(1)

    run = Agent(
        server.model.replace("chat:", "ollama:"), tools=[write], budget=Budget(llm_calls=2)
    ).run("Go")
    assert (written, run.trace[-1].status) == ([], "budget")
    assert "OLLAMA_CONTEXT_LENGTH" in next(e.error for e in run.trace if e.type == "model_error")


def test_ollamas_500_for_a_dropped_task_names_the_window(serve):
    server = serve(
        {"status": 500, "body": {"error": {"message": "no user query found in messages"}}}
    )
    with pytest.raises(ContextFull, match="OLLAMA_CONTEXT_LENGTH"):
        ask(server.model)
    assert len(server.requests) == 1


def test_a_failed_results_image_follows_the_results(serve):
    calls = ToolCall("a", "look", {}), ToolCall("b", "look", {})
    failed = Message("tool", "No.", images=(PNG,), tool_call_id="a", is_error=True)
    turns = [Message("user", "Go"), Message("assistant", tool_calls=calls), failed]
    server = serve(says("anthropic", "hi"))
    ask(spec("anthropic", server), [*turns, Message("tool", "Yes.", tool_call_id="b")])
    blocks = server.requests[0]["messages"][-1]["content"]
    assert [block["type"] for block in blocks] == ["tool_result", "tool_result", "text", "image"]
    assert blocks[0]["content"] == [{"type": "text", "text": "No."}]


def test_a_choice_of_objects_and_a_tuple_are_rewritten():
    pair = {"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]}
    options = [
        {"properties": {name: kind}, "required": [name]}
        for name, kind in (("id", {}), ("at", pair))
    ]
    made = as_parameters({"anyOf": options})
    assert (made["type"], list(made["properties"]), made["required"]) == (
        "object",
        ["id", "at"],
        [],
    )
    assert made["properties"]["at"]["items"] == {"anyOf": pair["prefixItems"]}
    assert ("prefixItems" in json.dumps(made), "anyOf" in made) == (False, False)


@pytest.mark.parametrize("api", APIS)
def test_a_typed_answer_uses_the_providers_schema_mode(serve, api):
    server = serve(says(api, '{"value": ["a", 1]}'))
    kind = "gemini" if api == "chat" else api
    assert Agent(spec(kind, server)).run("Go", output=tuple[str, int]).answer == ("a", 1)
    assert_valid(api, server.requests[0])
    assert "json_schema" in json.dumps(server.requests[0])


def test_a_fallback_takes_over_in_the_middle_of_a_run_and_is_priced_as_itself(serve, bench):
    first, second = serve(program("print(now())"), {"status": 503}), serve("Noon.")
    models = Model(first.model, price=(1, 1)), Model(second.model, price=(10, 10))
    run = Agent(models[0], fallback=models[1], tools=bench.tools).run("When?")
    assert (run.answer, len(first.requests), len(bench.calls)) == ("Noon.", 3, 1)
    assert run.usage.usd == pytest.approx(310 * 11 / 1e6)


def test_a_wrong_key_is_no_outage(serve):
    spare = Script("Hi")
    run = Agent(serve({"status": 401}).model, fallback=spare).run("Go")
    assert (run.status, spare.prompts) == ("error", [])


def test_a_cheaper_model_serves_ask():
    main, cheap = Script(program("finish(ask('Colour?', 'A red car'))")), Script('"red"')
    assert Agent(main, ask_model=cheap).run("Go").answer == "red"
    assert (len(main.prompts), len(cheap.prompts)) == (1, 1)
