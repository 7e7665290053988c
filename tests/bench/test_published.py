import json
import re
from collections import Counter

import pytest

from planloop.bench import load_suite
from planloop.bench.suites.loader import chosen
from planloop.bench.suites.published import webarena
from tests.bench.support import command, lines, public, says, write_lines
from tests.support import Script, act, plan, step
from tests.toolsets.browser.support import Site


def test_the_samples_of_hotpotqa_and_fever_load():
    questions, claims = (
        load_suite(public(n)) for n in ("hotpotqa-sample.json", "fever-sample.jsonl")
    )
    assert (questions.name, len(questions.tasks), len(claims.tasks)) == ("hotpotqa", 100, 100)
    assert {task.answer for task in claims.tasks} == {"SUPPORTS", "REFUTES", "NOT ENOUGH INFO"}


def test_a_question_searches_its_own_paragraphs(play, tmp_path):
    def question(name, town):
        context = [["../Vela/Mill", [f"The mill is in {town}.", " It is old."]], ["?", ["Other."]]]
        asked = {"_id": name, "question": "Where is the mill?", "answer": town}
        return asked | {"supporting_facts": [], "context": context}

    (tmp_path / "h.json").write_text(
        json.dumps([question("a", "Upper Tarn"), question("b", "Fen")])
    )
    model = Script(*[act("search", query="mill"), "Final Answer: Tarn"] * 2)
    found = play(model, load_suite(tmp_path / "h.json"))
    assert [(one["f1"], one["failure"]) for one in found] == [
        (0.6667, "near_miss"),
        (0, "unsupported"),
    ]
    assert "[Vela Mill.md]" in model.last(1)
    assert ("Upper Tarn" in model.last(1), "Upper Tarn" in model.last(3)) == (True, False)
    assert "mill" not in json.dumps(found).lower()


def test_claims_over_the_users_documents(serve, tmp_path):
    claims = [{"id": 7, "verifiable": "", "label": "NOT ENOUGH INFO", "claim": "Moss sings."}]
    server = serve("Final Answer: Not enough info.")
    flags = ["--model", server.model, "--strategy=react", "--protocol=text", "-o", tmp_path / "out"]
    command("bench", write_lines(tmp_path / "f.jsonl", claims), "--docs", tmp_path, *flags)
    assert [(line["task"], line["verdict"]) for line in lines(tmp_path / "out")] == [("7", "pass")]
    assert "lookup" not in server.requests[0]["messages"][0]["content"]


def test_a_record_that_is_not_as_published_is_named(tmp_path):
    write_lines(tmp_path / "f.jsonl", [{"id": 1, "label": "REFUTES", "claim": "a"}, {"id": 2}])
    with pytest.raises(ValueError, match="line 2: it has no 'label'"):
        load_suite(f"fever:{tmp_path / 'f.jsonl'}")


def test_all_of_webarena_loads_and_says_what_cannot_be_graded():
    names = ("shopping", "shopping_admin", "gitlab", "reddit", "map", "wikipedia")
    sites = [f"--site={name}=http://127.0.0.1:{port}" for port, name in enumerate(names, 1)]

    def listed(*flags):
        done = command("bench", public("webarena-tasks.json"), "--list", "--json", *flags)
        return json.loads(done.stdout)

    tasks = listed(*sites)
    assert (len(tasks), len({task["template"] for task in tasks})) == (812, 190)
    causes = Counter(re.sub(r" \(.*", "", task["left_out"] or "") for task in tasks)
    assert causes == {"": 715, "it needs a model judge": 82, "it needs the shop's admin API": 15}
    assert sum("N/A" in task["graders"] for task in tasks) == 36
    assert sum(not task["left_out"] for task in listed(*sites, "--judge=human")) == 797
    assert listed()[0]["left_out"] == "it needs --site shopping_admin=URL"


@pytest.mark.parametrize(
    ("wanted", "right", "wrong"),
    [
        ({"exact_match": "Red Band"}, '"red band"', "Red Band."),
        ({"must_include": ["0"]}, "There are 0.", "There are 10."),
        ({"must_include": ["ash", "6 |OR| 7"]}, "Cash: 17", "Cash: 18"),
    ],
)
def test_webarenas_string_match(wanted, right, wrong):
    assert [webarena.answer_fits(said, wanted) for said in (right, wrong)] == [True, False]


def test_webarenas_url_match():
    reference = "http://h/issues/?label=a |OR| http://h/bugs?label=b"
    tried = ["/issues?label=b&x=1", "/bugs/7?label=a", "/issues", "/other?label=a"]
    assert [webarena.address_fits(f"http://h{t}", reference) for t in tried] == [True] * 2 + [
        False
    ] * 2


def test_webarenas_three_evaluations_on_a_site_of_the_users(play, tmp_path):
    def content(url, locator, **required):
        target = {"url": url, "locator": locator, "required_contents": required}
        return {"eval_types": ["program_html"], "program_html": [target]}

    title, role = "document.querySelector('h1').outerText", "func:gitlab_get_project_memeber_role"
    rules = {
        "pass": [
            {"eval_types": ["string_match"], "reference_answers": {"must_include": ["seven"]}},
            {"eval_types": ["url_match"], "reference_url": "__REDDIT__/f/tea"},
            content("last", title, exact_match="A reply"),
            content(
                "func:reddit_get_post_url('__last_url__')", "", must_include=["x |OR| Tea & cake"]
            ),
            content("__REDDIT__/team", f"{role}(__page__, 'b')", exact_match="Guest"),
        ],
        "fail": [
            {"eval_types": ["string_match"], "reference_answers": {"fuzzy_match": "N/A"}},
            {"eval_types": ["url_match"], "reference_url": "__REDDIT__/f/coffee"},
            content("__REDDIT__/gone", title.replace("h1", "h6"), must_include=["a"]),
        ],
        "left out": [content("func:__import__('os').abort()", "", must_include=["a"])],
    }
    shared = {
        "sites": ["reddit"],
        "start_url": "__REDDIT__",
        "intent": "Go",
        "intent_template_id": 1,
    }
    records = [
        shared | {"task_id": f"{kind} {n}", "eval": one, "storage_state": "./.auth/in.json"}
        for kind, own in rules.items()
        for n, one in enumerate(own)
    ]
    (tmp_path / "w.json").write_text(json.dumps(records))
    (tmp_path / ".auth").mkdir()
    member = "<tr><td data-label=Account><span class=gl-avatar-labeled-sublabel>@{}</span>"
    member += "<td class=col-max-role><span>{}</span>"
    with Site() as site:
        site.pages = {
            "/": "<script>document.write(`<a href=/f/tea/4/reply>${document.cookie}</a>`)</script>",
            "/f/tea/4/reply": "<h1>A reply</h1>",
            "/f/tea/4/": "<h1>Tea &amp; cake</h1>",
            "/team": f"<table>{member.format('a', 'Owner')}{member.format('b', 'Guest')}</table>",
        }
        cookie = {"name": "user", "value": "in", "url": site.url}
        (tmp_path / ".auth" / "in.json").write_text(json.dumps({"cookies": [cookie]}))
        model = Script(*[plan(step("click", target='"user=in"')), "Seven."] * 8)
        suite = load_suite(tmp_path / "w.json", sites={"reddit": site.url})
        found = play(model, suite, strategy="rewoo")
    assert [line["verdict"] for line in found] == ["pass"] * 5 + ["fail"] * 3
    assert "a helper that planloop lacks" in play.summary["left_out"]["left out 0"]
    with_site_down = play(says("Seven."), chosen(suite, ["pass 0"], None, 0))
    assert with_site_down[0]["verdict"] == "errored"
