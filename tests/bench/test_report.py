import json
import random
import shutil
from urllib.parse import unquote

import pytest
from lxml import html

from planloop.bench import report
from tests.bench.support import command, public, write_lines
from tests.support import ROOT


def results(arm, passed, tasks=20, repeats=1, **more):
    """The first `passed` tasks pass."""
    return [
        {"task": f"t{n}", "arm": arm, "repeat": repeat, "verdict": "pass" if n < passed else "fail"}
        | {name: value(n) if callable(value) else value for name, value in more.items()}
        for n in range(tasks)
        for repeat in range(repeats)
    ]


@pytest.fixture
def of(tmp_path):
    def summary(*groups, **options):
        file = write_lines(tmp_path / "r.jsonl", [line for group in groups for line in group])
        return report(file, **options)

    return summary


def test_tau_benchs_published_figures():
    printed = command("bench", "report", public("tau-airline-results.jsonl"), "--json").stdout
    arm = json.loads(printed)["arms"]["gpt-4o"]
    assert arm["pass_k"] == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=0.0005)
    assert (arm["success"], arm["stderr"]) == pytest.approx((0.42, 0.052), abs=0.0005)


def test_pairs_are_a_less_b_and_are_corrected(of):
    arms = results("x", 18), results("y", 8), results("z", 12)
    pairs = of(*arms)["pairs"]
    assert [(p["a"], p["b"], round(p["difference"], 6)) for p in pairs] == [
        *(("x", "y", 0.5), ("x", "z", 0.3), ("y", "z", -0.2))
    ]
    assert pairs[0]["p"] == pytest.approx(3 * pairs[0]["p_uncorrected"])
    assert pairs[0]["words"] == "x is ahead of y by 50 points"
    assert pairs[1]["words"].startswith("no difference shown once 3 comparisons are allowed for")
    assert pairs[2]["words"].startswith("no difference shown; this suite could detect ")
    assert [(p["a"], p["b"]) for p in of(*arms, baseline="y")["pairs"]] == [("x", "y"), ("z", "y")]


def test_the_order_of_lines_changes_no_figure(of):
    lines = results("x", 13, repeats=3, seconds=lambda n: n / 7) + results("y", 8, seconds=0.3)
    first = of(lines, baseline="y")
    random.Random(0).shuffle(lines)
    assert of(lines, baseline="y") == first


def test_templates_as_clusters(of):
    lines = results("x", 10, template=lambda n: f"form{n // 5}", site=lambda n: f"s{n % 2}")
    by_task, by_template = of(lines), of(lines, cluster="template")
    assert by_task["arms"]["x"]["stderr"] == pytest.approx((0.25 / 19) ** 0.5)
    assert by_template["arms"]["x"]["stderr"] == pytest.approx((0.25 / 3) ** 0.5)
    assert by_task["arms"]["x"]["solved_templates"] == ["form0", "form1"]
    assert by_task["sites"]["s0"]["x"] == {"passed": 5, "graded": 10, "errors": 0, "success": 0.5}
    with pytest.raises(ValueError, match="no templates"):
        of(results("x", 1), cluster="template")


def test_errors_are_neither_failures_nor_lost(of):
    lucky = results("lucky", 20, verdict=lambda n: "pass" if n < 10 else "errored")
    summary = of(lucky, results("steady", 20))
    arm, (pair,) = summary["arms"]["lucky"], summary["pairs"]
    assert (arm["runs"], arm["failed"], arm["errors"]) == (20, 0, 10)
    assert (arm["success"], arm["success_if_errors_fail"]) == (1, 0.5)
    assert (pair["tasks"], pair["different"], pair["hangs_on_errors"]) == (10, False, True)
    assert "its success would be 50.0%" in summary["warnings"][0]


def test_harm_is_failing_and_changing_something(of, tmp_path):
    known = results("known", 10, changed=lambda n: n % 5 == 0)
    partly = results("partly", 10, changed=lambda n: True if n < 19 else None)
    arms = of(known, partly, results("flawless", 20), html=tmp_path / "r.html")["arms"]
    assert [arm["harmful"] for arm in arms.values()] == [2, None, 0]
    printed = command("bench", "report", tmp_path / "r.jsonl").stdout.splitlines()
    assert [line.split()[-2] for line in printed[3:7]] == ["Harmful", "2", "unknown", "0"]
    assert (tmp_path / "r.html").read_text().count("✗ harmful") == 2 + 9


def test_medians_and_totals(of, tmp_path):
    calls = [1, 1, 2, 30]
    skewed = results("a", 2, tasks=4, llm_calls=calls.__getitem__, input_tokens=700)
    a, b = of(skewed, results("b", 2, tasks=4, input_tokens=lambda n: n or None))["arms"].values()
    assert (a["median"]["llm_calls"], a["total"]["input_tokens"]) == (1.5, 2800)
    assert (b["median"]["llm_calls"], b["total"]["input_tokens"]) == (None, None)
    printed = command("bench", "report", tmp_path / "r.jsonl").stdout
    assert ["a", "1.5", "34", "2,800"] in map(str.split, printed.splitlines())


def test_an_arm_with_only_errors_has_no_rate(of, tmp_path):
    down = results("down", 0, verdict="errored")
    summary = of(down, results("up", 5, usd=0.1), html=tmp_path / "r.html")
    assert (summary["arms"]["down"]["success"], summary["pairs"][0]["p"]) == (None, None)
    assert "no task was graded in both" in command("bench", "report", tmp_path / "r.jsonl").stdout


def test_results_that_are_all_errors(of, tmp_path):
    of(results("down", 0, verdict="errored", error="HTTP 401"), html=tmp_path / "r.html")
    assert "HTTP 401" in command("bench", "report", tmp_path / "r.jsonl").stdout


def test_joined_files_pair_only_what_belongs_together(of):
    apart = of(results("a", 20, suite="easy"), results("b", 0, suite="hard"))
    assert (apart["tasks"], apart["pairs"][0]["difference"]) == (40, None)
    mixed = of(results("a", 9, terms=lambda n: {"llm_calls": 3 if n else 30}))
    assert mixed["unequal"] == ["llm_calls is 3 for a (line 2) but 30 for a (line 1)"]
    named = of(results("a", 9, usd=1, repeat="run-a"), results("b", 9, usd=4, repeat="run-b"))
    assert named["pairs"][0]["savings"]["all"]["usd"]["saving"] == 0.75


def test_savings_over_all_runs_and_over_those_both_solved(of):
    quitter = results("a", 10, usage=lambda n: {"llm_calls": 4 if n < 10 else 1, "usd": None})
    savings = of(quitter, results("b", 20, llm_calls=5, usd=1))["pairs"][0]["savings"]
    everything, solved = savings["all"]["llm_calls"], savings["both_solved"]["llm_calls"]
    assert (everything["saving"], solved["saving"]) == pytest.approx((0.5, 0.2))
    assert everything["low"] < 0.5 < everything["high"]
    assert (savings["both_solved"]["pairs"], savings["all"]["usd"]) == (10, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"task": "b", "arm": "x", "verdict": "pass"}', "line 2 has no repeat"),
        (
            '{"task": "b", "arm": "x", "repeat": 0, "verdict": "meh"}',
            'line 2 has the verdict "meh"',
        ),
        ('{"task": "a", "arm": "x", "repeat": "0", "verdict": "fail"}', "lines 1 and 2 are both"),
        ('{"task": "b", "arm": "x", "repeat": 0, "verdict": "pass", "usd": NaN}', "line 2 has usd"),
        ('{"task": "b", "arm": "x", "repeat": 0, "verdict": "pass", "format": 2}', "upgrade"),
        ('{"task": "b", "arm": "x", "repeat": 0, "verdict": "fail", "changed": "no"}', "changed"),
        ('{"task": "b", "arm', "line 2 is not JSON"),
        ("[1]", "line 2 is not a JSON object"),
    ],
)
def test_a_bad_line_is_named(line, cause, tmp_path):
    file = tmp_path / "r.jsonl"
    file.write_text(f'{{"task": "a", "arm": "x", "repeat": 0, "verdict": "pass"}}\n{line}\n')
    done = command("bench", "report", file)
    assert done.exit_code == 2
    assert cause in done.stderr


def test_another_harnesss_spellings_and_a_torn_last_line(tmp_path):
    text = '{"Task": 1, "Arm": "x", "Repeat": 0, "Verdict": "PASS"}\r\n\r\n'
    text += '{"task": "1", "arm": "x", "repeat": 1, "verdict": false}\r\n{"task": 2, "ar'
    (tmp_path / "r.jsonl").write_bytes(text.encode("utf-16"))
    summary = report(tmp_path / "r.jsonl")
    assert (summary["tasks"], summary["arms"]["x"]["pass_k"]) == (1, [0.5, 0])
    assert "Line 4 was cut short" in summary["warnings"][0]


def test_names_stay_text_in_the_page_and_the_terminal(of, tmp_path):
    nasty = "<script>alert(1)</script>$x^$\x1b[2J[bold]"
    more = {"site": nasty, "template": nasty, "failure": nasty, "seconds": 1}
    lines = results(nasty, 1, 2, trace="javascript:alert(1)", **more)
    (tmp_path / "pages").mkdir()
    of(
        lines,
        results("b", 2, 2, trace="traces/a b.jsonl", seconds=2),
        html=tmp_path / "pages/r.html",
    )
    page = html.parse(tmp_path / "pages" / "r.html")
    assert (page.xpath("//script"), len(page.xpath("//svg"))) == ([], 1)
    links = {unquote(link) for link in page.xpath("//a/@href")}
    assert links == {"../javascript:alert(1)", "../traces/a b.jsonl"}
    printed = command("bench", "report", tmp_path / "r.jsonl").stdout
    assert "\x1b" not in printed
    assert "[bold]" in printed


def test_the_page_never_replaces_the_results(of, tmp_path):
    with pytest.raises(ValueError, match="would be lost"):
        of(results("x", 1), html=tmp_path / "r.jsonl")
    assert report(tmp_path / "r.jsonl")["runs"] == 20


def test_a_folder_of_format_1_opens(tmp_path):
    summary = report(shutil.copytree(ROOT / "tests" / "cases" / "bench-v1", tmp_path / "old"))
    auto, react = summary["arms"].values()
    assert (summary["baseline"], auto["success"], react["success"]) == ("react", 1, 0.75)
    assert (react["failures"], react["per_run"]["llm_calls"]) == ({"false_claim": 1}, 1.75)
    assert (auto["harmful"], react["harmful"]) == (0, None)
