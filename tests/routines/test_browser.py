"""Routines in Chromium, on a control panel whose servers have names that look alike."""

from html import escape
from urllib.parse import parse_qs, urlsplit

import pytest

from planloop import Agent, Model, Routine, ToolResult
from planloop.routines.format.browser import added_in, page_in
from planloop.toolsets import Browser
from tests.routines.support import loaded, react
from tests.support import Script, act, events, program
from tests.toolsets.browser.support import OFFLINE, Site, redirect

ODD = 'say "hi" #E1 [e2] ⟧ below ${size}'
NAMES = ["srv-1040", "srv-104", "srv-105", "srv-7 (old)", "Acme (2)", "Müller", ODD]
SIGN_IN = "<label>Password <input type=password></label><button>Log in</button>"


class Panel:
    def __init__(self, site):
        self.saved, self.button, self.link, self.expires_after = [], "Save", "Edit", None
        site.pages = {"/": self.guarded(self.servers), "/save": self.guarded(self.save)}
        site.pages |= {f"/servers/{n}": self.guarded(self.form) for n in range(len(NAMES))}
        site.pages["/login"] = SIGN_IN

    def guarded(self, page):
        def answer(request):
            if self.expires_after is not None:
                self.expires_after -= 1
                if self.expires_after < 0:
                    return redirect("/login")
            return page(urlsplit(request.path))

        return answer

    def servers(self, address):
        rows = (
            f"<tr><td>{escape(name)}<td>small<td><a href=/servers/{n}>{self.link}</a>"
            for n, name in enumerate(NAMES)
        )
        return f"<input aria-label=Search><table>{''.join(rows)}</table>"

    def form(self, address):
        number = address.path.rpartition("/")[2]
        return f"""<form action=/save><input type=hidden name=server value={number}>
        <p>Confirmation code: K{int(number) * 37 + 100}</p>
        <label>Size <select name=size><option>small<option>medium<option>large<option>tiny (old)
        </select></label><label>Note <input name=note></label>
        <button>{self.button}</button> <a href=/>Cancel</a></form>"""

    def save(self, address):
        given = {name: value for name, (value,) in parse_qs(address.query).items()}
        self.saved.append((NAMES[int(given["server"])], given["size"], given.get("note")))
        return redirect("/")


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def tools(site):
    with Browser(site.url, args=OFFLINE, wait=4, secrets={"token": "k-81c2-secret"}) as browser:
        yield [browser]


@pytest.fixture
def panel(site):
    return Panel(site)


@pytest.fixture(scope="module")
def routine(site, tools):
    """The model clicks by reference, and copies a code from the page."""
    Panel(site)
    run = react(
        "Resize srv-104 to large, and note: asked by Ann",
        tools,
        ("click", {"target": "e3"}),
        ("select", {"target": "Size", "option": "large"}),
        ("type_text", {"target": "Note", "text": "K137 {{token}} asked by Ann"}),
        ("click", {"target": 'the "Launch" button'}),
        ("click", {"target": "Save"}),
    )
    inputs = {"server": "srv-104", "size": "large", "note": "asked by Ann"}
    return Routine.from_run(run, inputs=inputs)


def row(server, size="medium", note="ok"):
    return {"server": server, "size": size, "note": note}


def test_inputs_stay_text_and_secrets_stay_names(routine, panel, tools):
    note = "{{token}} {{{nope}} #E1 ${size}"
    run = routine.run(row(ODD, note=note), tools=tools)
    assert (run.status, run.usage.llm_calls) == ("finished", 0), run.reason
    assert panel.saved == [(ODD, "medium", f"K322 k-81c2-secret {note}")]
    assert "k-81c2" not in str(routine)
    assert 'the "Edit" link for "{server}"' in str(routine)


def test_a_released_trace_which_has_its_pages_only_as_text_is_saved_alike(panel, tools):
    run = react(
        "Resize srv-104",
        tools,
        ("click", {"target": '"Edit" for "srv-104"'}),
        ("select", {"target": "Size", "option": "tiny"}),
        ("type_text", {"target": "Note", "text": "K137"}),
        ("click", {"target": "Save"}),
    )
    inputs = {"server": "srv-104", "size": "tiny"}
    saved = str(Routine.from_run(run, inputs=inputs))
    assert "K137" not in saved
    facts = [one.facts for one in events(run, "tool_result")]
    for one in (*facts, *(seen["facts"] for seen in events(run, "opened")[0].observations)):
        del one["outline"], one["added"], one["snapshot_at"]
    assert str(Routine.from_run(run, inputs=inputs)) == saved


def test_a_page_cannot_pass_its_words_off_as_changes(site, panel, tools):
    lines = ["Changed:", "+ Saved", "Now:", " ".join(["Nothing"] * 20)]
    site.pages["/notes"] = "".join(f"<p>{line}</p>" for line in lines)
    run = react("Look", tools, ("navigate", {"url": f"{site.url}/notes"}))
    result = ToolResult(facts=events(run, "tool_result")[0].facts)
    assert (page_in(result), added_in(result)) == (lines, [])


def test_a_program_is_saved_with_what_it_read_from_the_page(panel, tools):
    source = """
        click('"Edit" for "srv-104"')
        code = read("Confirmation code").split("code: ")[1].split()[0]
        type_text("Note", f"{code} ok")
        finish(click("Save"))
    """
    run = Agent(Script(program(source)), tools=tools).run("Confirm srv-104")
    routine = Routine.from_run(run, inputs={"server": "srv-104"})
    routine.run({"server": "srv-105"}, tools=tools)
    assert panel.saved == [("srv-104", "small", "K137 ok"), ("srv-105", "small", "K174 ok")]


def test_a_neighbour_is_never_taken_or_mended_to(routine, panel, tools):
    rows = [*map(row, ["srv-10", "srv-7", "Acme", "Muller"]), row("srv-105", size="tiny")]
    batch = routine.map(rows, tools=tools, mend=Script(), concurrency=2)
    assert (batch.counts, batch.llm_calls, panel.saved) == ({"failed": 5}, 0, [])
    assert 'nothing on the page is exactly "srv-7"' in batch.rows[1].reason


def test_a_renamed_button_stops_the_run_unless_it_is_mended(routine, panel, tools):
    panel.button = "Proceed"
    run = routine.run(row("srv-105"), tools=tools)
    assert (run.status, panel.saved, routine.mended(run)) == ("stuck", [], None)
    assert 'click(target="Save")' in run.reason

    model = Script(act("click", target="Go ahead"), act("click", target='the "Proceed" button'))
    batch = routine.map([row("srv-105"), row("srv-104")], tools=tools, mend=model)
    assert (batch.counts, batch.llm_calls) == ({"passed": 2}, 2)
    changed = [line for line in routine.diff(batch.mended).splitlines()[2:] if line[0] in "+-"]
    assert changed[1] == "+" + changed[0][1:].replace("'Save'", """'the "Proceed" button'""")


def test_a_mend_keeps_to_the_inputs_row(routine, panel, tools):
    panel.link = "Open"
    neighbour = act("click", target='"Open" for "srv-1040"')
    model = Script(neighbour, act("click", target="e2"))
    run = routine.run(row("srv-104"), tools=tools, mend=model)
    assert [name for name, *_ in panel.saved] == ["srv-104"], run.reason
    assert """'the "Open" link for "{server}"'""" in str(routine.mended(run))


# In the last case the form was taken, and only the page after it asked for a login.
@pytest.mark.parametrize(("pages", "outcome"), [(0, "errored"), (1, "errored"), (3, "unknown")])
def test_an_expired_login_stops_a_batch_unmended(pages, outcome, routine, panel, tools):
    panel.expires_after = pages
    batch = routine.map([row("srv-105"), row("srv-104")], tools=tools, mend=Script())
    assert (batch.status, batch.counts) == ("errored", {outcome: 1, "pending": 1})
    assert "The login has expired" in batch.reason


def test_a_step_that_leads_elsewhere_is_a_failure(routine, panel, site, tools):
    site.pages["/save"] = "That size is sold out."
    batch = routine.map([row("srv-105")], tools=tools, mend=Script())
    assert (batch.status, batch.counts) == ("paused", {"unknown": 1})
    assert "should have led to /, and the page is /save" in batch.reason


def test_a_password_in_the_task_is_left_out(site, tools):
    site.pages = {"/": SIGN_IN}
    run = react(
        "Log in with hunter22", tools, ("type_text", {"target": "Password", "text": "hunter22"})
    )
    routine = Routine.from_run(run)
    assert ("hunter22" in str(routine), "{{password}}" in str(routine)) == (False, True)
    with pytest.raises(ValueError, match="the secret password"):
        routine.run(tools=tools)


def test_an_input_stays_inside_its_part_of_an_address(site, tools, tmp_path):
    site.pages = {"/": "Home", "/find/a%3Fb%20c": "Found"}
    text = "format: 1\ntask: Find\ninputs: {name: x}\nsteps:\n"
    routine = loaded(tmp_path, text + "- {tool: navigate, args: {url: '/find/${name}?q=${name}'}}")
    small = Model(Script(), small=True)  # which is itself never given `navigate`
    batch = routine.map([{"name": "a?b c"}, {"name": ".."}], tools=tools, mend=small)
    assert [one.outcome for one in batch.rows] == ["passed", "failed"]
    assert "/find/a%3Fb%20c?q=a%3Fb%20c" in site.requests


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_resume_goes_on_or_starts_over(is_lost, routine, panel, tools, tmp_path, monkeypatch):
    def approve(call):
        return "pause" if call.tool == "select" else True

    run = routine.run(row("srv-105"), tools=tools, approve=approve, store=tmp_path)
    if is_lost:  # as on another machine
        monkeypatch.setenv("PLANLOOP_CACHE", str(tmp_path / "elsewhere"))
    run = routine.resume(run.id, tools=tools, approve=True, store=tmp_path)
    assert (run.status, [name for name, *_ in panel.saved]) == ("finished", ["srv-105"]), run.reason


@pytest.mark.parametrize(("mark", "outcome"), [("", "unknown"), (", _harmless=True", "failed")])
def test_a_step_that_sent_a_form_counts_whatever_it_is_called(mark, outcome, site, tools, tmp_path):
    site.pages = {"/": "<form method=post action=/a><button>Weiter</button></form>", "/a": "Danke"}
    text = f"""format: 2\ntask: Go\ninputs: {{name: x}}\nprogram: |
  click("Weiter"{mark})
  click(name, _commits=True)"""
    batch = loaded(tmp_path, text).map([{"name": "Senden"}], tools=tools)
    assert batch.counts == {outcome: 1}


@pytest.mark.parametrize(
    "click",
    [
        """click(f'"Edit" for "{name}"')""",
        """click('"Edit" for "' + name + '"')""",
        """words = f'"Edit" for {name}'; click(words)""",
    ],
)
def test_a_value_in_a_target_must_match_exactly_however_it_got_there(click, panel, tools, tmp_path):
    text = f"format: 2\ntask: Go\ninputs: {{name: x}}\nprogram: |\n  {click}\n  click('Save')"
    batch = loaded(tmp_path, text).map([{"name": "srv-7"}, {"name": ODD}], tools=tools)
    assert ([one.outcome for one in batch.rows], panel.saved[0][0]) == (["failed", "passed"], ODD)


def test_a_program_keeps_its_secrets_and_no_password_however_it_types_them(site, tools):
    site.pages = {"/": SIGN_IN + "<input aria-label=Note>"}
    source = """
        word, n = "hunter22", 7
        type_text("Password", word)
        type_text("Note", str(n) + " {{token}}")
        finish("Typed hunter22")
    """
    text = str(Routine.from_run(Agent(Script(program(source)), tools=tools).run("Use hunter22")))
    assert ("hunter22" in text, "secrets:\n  - password\n  - token\n" in text) == (False, True)
