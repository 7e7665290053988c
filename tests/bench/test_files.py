import json

import pytest

from planloop import Budget
from planloop.bench import Suite, Task, load_suite
from planloop.bench.runner.arms import read_arms
from planloop.bench.suites.loader import chosen
from tests.bench.support import command

CLEAN = 'id,task,answer,must_include\n007,"Café, or tea?",1.10,\nb,Is it so?,no,x|y z\n'
READ = [("007", "Café, or tea?", ["1.10"], []), ("b", "Is it so?", ["no"], ["x", "y z"])]
SPREADSHEET = (
    "My tasks;;;\r\n;;;\r\n ID ;Question;ANSWER;Must Include;\r\n007;Café, or tea?;1.10;;\r\n"
    ";;;;\r\n\r\nb;Is it so? ;no;x | y z;\r\n"
)
JSON_LINES = (
    '{"id": "007", "Task": "Café, or tea?", "answer": 1.10}\n\n'
    '{"id": "b", "task": "Is it so?", "answer": ["no"], "must_include": ["x", "y z"]}'
)
YAML = """
- {id: 007, task: "Café, or tea?", answer: 1.10}
- id: b
  task: Is it so?
  answer: no
  must_include: [x, y z]
"""


@pytest.fixture
def load(tmp_path):
    def read(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return load_suite(tmp_path / name).tasks

    return read


@pytest.mark.parametrize(
    "saved",
    [
        ("t.csv", CLEAN),
        ("t.csv", SPREADSHEET, "utf-8-sig"),
        ("t.csv", SPREADSHEET, "cp1252"),
        ("t.txt", SPREADSHEET.replace(";", "\t"), "utf-16"),
        ("t.jsonl", JSON_LINES, "utf-8-sig"),
        ("t.yaml", YAML),
    ],
)
def test_however_it_was_saved_the_tasks_are_the_same(load, saved):
    assert [(t.id, t.task, t.answer, t.must_include) for t in load(*saved)] == READ


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("t.csv", "task,answer\na,1\nb,\n", "line 3: the task has no grader"),
        ("t.csv", "task,answer\na,1\n,2\n", "line 3: there is no task"),
        ("t.csv", "task,answer\na,1\nb,2,3\n", "line 3 has more cells"),
        ("t.csv", 'task,answer\n"a,1\nb,2\n', "line 2 opens a quote"),
        ("t.csv", "id,task,answer\nx,a,1\nx,b,2\n", "line 3: the id x is taken, by .* line 2"),
        ("t.csv", "task,answer,must_includ\na,1,b\n", "line 2: must_includ is not a field"),
        ("t.csv", "task,answer,Answer\na,1,2\n", "line 1 has two columns named answer"),
        ("t.csv", "task,expected,target\na,1,2\n", "expected and target could each be the answer"),
        ("t.csv", "task,regex\na,(\n", "line 2: .* is not a regular expression"),
        ("t.csv", "task,answer,min_f1\na,b,high\n", "line 2: min_f1 is a number"),
        ("t.csv", "task,answer,regex\na,n/a,b\n", "line 2: The answer N/A marks an impossible"),
        ("t.csv", "task,url\na,/cart\n", "line 2: url grades .* no browser"),
        ("t.csv", "task,check\na,gone.py:f\n", "line 2: check names gone.py"),
        ("t.csv", 'sep=;\ntask;answer\n"a\nb";1\nc;\n', "line 5: the task has no grader"),
        ("t.csv", "task,city,answer\nIn {city}?,,1\n", r"line 2: task has \{city\}, but"),
        ("t.csv", "task,answer\na,['b'\n", "line 2: answer starts as a list"),
        ("t.csv", "task,answer\n", "has no tasks"),
        ("t.jsonl", '{"task": "a", "answer": "b"}\n{"task": }\n', "line 2 is not JSON"),
        ("t.yaml", "- task: a\n  answer: b\n- task: [c\n", "line 4: not YAML"),
        ("t.yaml", "- task: a\n  answer: {b}\n", "line 1: answer is text"),
        ("t.yaml", "- task: a {x}\n  answer: b\n  instances:\n  - y: 1\n", r"line 4: task has \{x"),
        ("t.yaml", "tasks: &a [*a]", "40 levels deep"),
    ],
)
def test_a_fault_names_its_line_and_cause(load, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        load(name, text)


def test_a_templates_values_stay_text(load):
    first, second = load(
        "t.yaml",
        """
        browser: http://127.0.0.1:1/
        tasks:
          - id: find
            task: Find {name}, with {{password}}
            regex: ^{name}\\d{2}$
            url: /search?q={name}
            instances: [{name: "C++ & {name}"}, {name: b, id: own, site: s}]
        """,
    )
    assert (first.id, first.task) == ("find-1", "Find C++ & {name}, with {{password}}")
    assert first.regex == r"^C\+\+\ \&\ \{name\}\d{2}$"
    assert first.url == ["/search?q=C%2B%2B%20%26%20%7Bname%7D"]
    assert (second.id, second.site, second.values) == ("own", "s", {"name": "b"})
    assert first.template == second.template == "Find {name}, with {{password}}"


def test_a_tables_own_columns_fill_its_templates(load):
    (task,) = load("t.csv", "Template,Target,answer\nWhere is {target}?,Oslo,{Target} fjord\n")
    assert (task.task, task.answer) == ("Where is Oslo?", ["Oslo fjord"])


@pytest.mark.parametrize("cell", ['[ "a", "b c" ]', "['a', 'b c']", "[“a”, “b c”]"])
def test_a_list_in_a_cell_but_not_in_jsons_text(load, cell):
    assert load("t.csv", f"task;answer\n?;{cell}\n")[0].answer == ["a", "b c"]
    assert load("t.jsonl", json.dumps({"task": "?", "answer": cell}))[0].answer == [cell]


def test_listing_says_what_is_not_used_and_what_cannot_be_graded(tmp_path):
    (tmp_path / "t.csv").write_text("task,answer,judge,notes,tools\na,1,,x,f_.py\n{b},,polite,,\n")
    (tmp_path / "f_.py").write_text("def f(): ...")
    done = command("bench", tmp_path / "t.csv", "--list", "--json")
    assert "no grader or template uses notes" in done.stderr
    assert "line 3: {b} has no value" in done.stderr
    assert [(task["graders"], task["left_out"]) for task in json.loads(done.stdout)] == [
        (["exact match"], None),
        (["model judge"], "it needs a model judge (--judge MODEL)"),
    ]


def test_a_suite_in_python(tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from planloop.bench import Task\nSUITE = [Task(task='a', answer='b')]\nx = 1")
    suite = load_suite(file)
    assert (suite.name, suite.tasks[0].id) == ("mine", "1")
    with pytest.raises(ValueError, match="has no x that is a Suite"):
        load_suite(f"{file}:x")


def test_choosing_tasks():
    suite = Suite(Task(id=f"t{n}", task="a", answer="b", site=f"s{n % 2}") for n in range(30))

    def ids(patterns=(), sample=None, seed=0):
        return {task.id for task in chosen(suite, patterns, sample, seed).tasks}

    assert (ids(["t1", "t2?"]), len(ids(["s0"]))) == ({"t1", *(f"t2{n}" for n in range(10))}, 15)
    assert ids(sample=5) < ids(sample=9) != ids(sample=9, seed=1)
    with pytest.raises(ValueError, match="No task's id, template or site is t99"):
        ids(["t99"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "arms:\n  x: {strategy: react, budget: {usd: 0.50}}\n  y:\n"),
        ("a.yaml", "- &x {name: x, Strategy: react, usd: 0.5}\n- {name: y}\n"),
        ("a.json", '{"x": {"strategy": "react", "budget": {"usd": 0.5}},\n "y": {}}'),
        ("a.csv", "Name;Strategy;USD\nx;react;0,5\ny;;\n"),
    ],
)
def test_arms_in_any_layout(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    arms, _ = read_arms(tmp_path / name, {}, {})
    found = [(arm.name, arm.strategy, arm.budget) for arm in arms]
    assert found == [("x", "react", Budget(usd=0.5)), ("y", "auto", Budget())]


def test_an_arm_named_for_a_strategy_runs_it(tmp_path):
    (tmp_path / "a.yaml").write_text("arms: {react: , rewoo: {}, cot: {strategy: act}, mine: }")
    arms, _ = read_arms(tmp_path / "a.yaml", {}, {})
    assert [arm.strategy for arm in arms] == ["react", "rewoo", "act", "auto"]


def test_an_arms_own_setting_wins_then_a_flag_then_the_files(tmp_path):
    (tmp_path / "a.yaml").write_text("""
        baseline: y
        model: human
        params: {temperature: .70, top_p: 1}
        budget: {llm_calls: 5, tokens: 100_000}
        arms:
          x: &x {params: {top_p: 0.5}, budget: {llm_calls: null}}
          y: {<<: *x, budget: {}}
    """)
    (x, y), baseline = read_arms(tmp_path / "a.yaml", {"model": "local"}, {"llm_calls": 9})
    assert (x.budget.llm_calls, y.budget.llm_calls, y.budget.tokens) == (None, 9, 100_000)
    assert (y.model, y.params, baseline) == ("human", {"temperature": 0.7, "top_p": 0.5}, "y")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("arms:\n  x:\n    stratgy: react", "line 3: there is no setting stratgy. Did you mean"),
        ("arms:\n  x: {budget: {llm_calls: many}}", "line 2: The budget's llm_calls"),
        ("arms:\n  x: {reading_window: wide}", "line 2: reading_window is a whole number"),
        ("arms:\n  x: {}\n  x: {}", "line 3: x is given twice"),
        ("arms:\n  - {strategy: react}", "line 2: the arm has no name"),
        ("", "there are no arms"),
    ],
)
def test_a_fault_in_an_arm(text, cause, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_arms(tmp_path / "a.yaml", {}, {})
