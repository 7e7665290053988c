"""Model strings, keys and prices. A hosted preset is only inspected, never called."""

import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price

from planloop import Agent, Budget, Model
from planloop.models.providers import PRESETS, Listing, Tokens
from planloop.models.spec import resolve
from tests.models.wire import KEY, ask, message, output_text, response, says, spec, text
from tests.support import completion

HOSTED = [
    ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1/responses"),
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages"),
    (
        "gemini",
        "GEMINI_API_KEY",
        "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions",
    ),
    ("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com/chat/completions"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/chat/completions"),
]
LISTED = "claude-sonnet-4-5"


@pytest.fixture(autouse=True)
def _no_keys(monkeypatch):
    for preset in PRESETS.values():
        for variable in preset.key_variables:
            monkeypatch.delenv(variable, raising=False)


def backend(model, **options):
    return resolve(Model(model, **options))[0]


@pytest.mark.parametrize(("kind", "variable", "url"), HOSTED)
def test_a_preset_takes_any_name_and_only_its_vendors_key(monkeypatch, kind, variable, url):
    monkeypatch.setenv("PLANLOOP_API_KEY", "meant-for-another-server")
    with pytest.raises(ValueError, match=variable):
        Agent(f"{kind}:tomorrow").run("go")
    monkeypatch.setenv(variable, KEY)
    made = backend(f"{kind}:tomorrow")
    assert (made.name, made.address.url, made.address.key) == (f"{kind}:tomorrow", url, KEY)
    assert (made.price, made.context_tokens) == (None, None)
    assert KEY not in repr(made.address)


def test_ollama_needs_no_key():
    address = backend("ollama:qwen3:4b").address
    assert (address.model, address.key) == ("qwen3:4b", None)
    assert address.url == "http://127.0.0.1:11434/v1/chat/completions"


@pytest.mark.parametrize("kind", [kind for kind in PRESETS if PRESETS[kind].key_variables])
def test_a_vendors_key_does_not_go_to_another_address(serve, monkeypatch, kind):
    monkeypatch.setenv(PRESETS[kind].key_variables[0], KEY)
    server = serve(says(PRESETS[kind].api, "hi"))
    ask(spec(kind, server))
    ask(Model(spec(kind, server), api_key="given-for-it"))
    assert KEY not in str(server.headers[0])
    assert server.headers[1]["authorization"] == "Bearer given-for-it"


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/messages"])
def test_anthropics_address_and_headers(serve, ending):
    from anthropic._constants import ANTHROPIC_API_VERSION

    server = serve(says("anthropic", "hi"))
    ask(Model(f"anthropic:m@http://127.0.0.1:{server.server_port}{ending}", api_key=KEY))
    assert server.paths == ["/v1/messages"]
    assert server.headers[0]["anthropic-version"] == ANTHROPIC_API_VERSION
    assert server.headers[0]["x-api-key"] == KEY


@pytest.mark.parametrize("address", ["localhost:8080", "127.0.0.1/v1", "box:80", "htp://box", ""])
def test_a_mistyped_address_is_not_taken_for_part_of_a_hosted_name(address):
    with pytest.raises(ValueError, match="NAME@BASE_URL"):
        Model(f"anthropic:m@{address}", api_key=KEY)


@pytest.mark.parametrize("option", ["concurrency", "context_tokens"])
@pytest.mark.parametrize("value", [0, 1.5, True, "8"])
def test_a_count_must_be_a_whole_number_above_zero(option, value):
    with pytest.raises(ValueError, match=option):
        Model("human", **{option: value})


def test_a_hosted_models_price_and_window_are_looked_up_unless_given():
    listed = backend(f"anthropic:{LISTED}", api_key=KEY)
    assert (listed.price.input, listed.price.output, listed.price.cached) == (3, 15, 0.3)
    assert listed.context_tokens >= 200_000
    given = backend(f"anthropic:{LISTED}", api_key=KEY, price=(1, 2), context_tokens=5000)
    assert (given.find_price().input, given.context_tokens) == (1, 5000)
    assert given._cost(Tokens(1_000_000, 0)) == 1


def test_an_address_is_priced_only_on_demand_and_only_if_it_is_a_vendors():
    known = backend(f"anthropic:{LISTED}@https://api.anthropic.com")
    assert known.price is None
    assert known.find_price().input == known.price.input == 3
    assert backend(f"anthropic:{LISTED}@https://127.0.0.1").find_price() is None
    with pytest.raises(ValueError, match="price"):
        Agent(f"anthropic:{LISTED}@http://127.0.0.1", budget=Budget(usd=1))


def test_a_listed_cost_has_cache_writes_and_long_prompts_rates():
    listing = Listing(LISTED, "anthropic", "", {})
    cost = listing.cost(Tokens(1000, 100, cached=500, written=300, written_for_an_hour=100))
    assert cost == pytest.approx((200 * 3 + 500 * 0.3 + 200 * 3.75 + 100 * 6 + 100 * 15) / 1e6)
    long = calc_price(Usage(input_tokens=300_000), LISTED, provider_id="anthropic").total_price
    assert listing.cost(Tokens(300_000, 0)) == float(long) > listing.price.of(300_000, 0, 0)
    assert listing.cost(Tokens(10, 0, cached=50, written=50)) == pytest.approx(10 * 0.3 / 1e6)
    assert listing.cost(Tokens()) is None


def test_tokens_are_counted_and_priced_alike_in_every_api(serve):
    details = {"cached_tokens": 500, "cache_write_tokens": 400}
    chat = completion("hi", usage=(1000, 100))
    chat["body"]["usage"]["prompt_tokens_details"] = details
    openai = {"input_tokens": 1000, "output_tokens": 100, "input_tokens_details": details}
    anthropic = {"input_tokens": 100, "output_tokens": 100, "cache_read_input_tokens": 500}
    replies = {
        "chat": chat,
        "responses": response(output_text("hi"), usage=openai),
        "anthropic": message(text("hi"), usage=anthropic | {"cache_creation_input_tokens": 400}),
    }
    for api, scripted in replies.items():
        reply = ask(Model(spec(api, serve(scripted)), price=(2, 10, 1)))
        assert (reply.input_tokens, reply.cached_tokens, reply.output_tokens) == (1000, 500, 100)
        assert reply.usd == pytest.approx((100 * 2 + 500 * 1 + 400 * 2.5 + 100 * 10) / 1e6)


def test_a_self_hosted_run_imports_no_price_list_and_no_sdk(serve):
    code = (
        "import sys, planloop\n"
        "print(planloop.Agent(sys.argv[1], strategy='react').run('go').answer)\n"
        "print({'genai_prices', 'openai', 'anthropic'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, serve("hi").model], capture_output=True)
    assert done.stdout.split() == [b"hi", b"set()"]
