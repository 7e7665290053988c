"""Screenshots and actions by coordinates, in a real Chromium."""

import io
import re

import pytest
from PIL import Image

from planloop import Agent, Model
from planloop.toolsets import Browser, Screen
from planloop.toolsets.screen.geometry import Box, Display
from tests.support import Script, act, events
from tests.toolsets.browser.support import OFFLINE, visit
from tests.toolsets.screen.support import GREEN, KEY, RED, at, middle, picture, where
from tests.toolsets.support import failures, run_programs

CANVAS = f"""<canvas id=board width=400 height=200 {at(0, 0, 400, 200)}></canvas><script>
const paint = (what, x, y) => {{ hit([what, x, y]); board.getContext("2d").fillRect(x, y, 9, 9); }};
board.onmousedown = (event) => event.offsetX < 200 && paint("down", event.offsetX, event.offsetY);
board.onmouseup = (event) => event.offsetY > 100 && paint("up", event.offsetX, event.offsetY);
</script>"""


def test_a_click_lands_on_what_the_screenshot_shows_there(on, site, other):
    other.pages["/"] = (
        f'<button {at(100, 100, 40, 40, "background:lime;border:0")} onclick="this.remove()" title=Inner></button>'
    )
    page = f"""<body style=height:2000px>
    <button {at(701, 613, 16, 16, "background:red;border:0")} onclick="hit('outer')" title=Outer></button>
    <iframe src={other.url} {at(200, 500, 400, 300, "border:9px solid;padding:20px;scale:.5")}></iframe>"""
    seen = picture(on(page, ("scroll", "down", 300)).last)
    assert seen.size == (600, 300)
    clicks = [("click_at", *middle(seen, colour)) for colour in (RED, GREEN)]
    done = on(page, ("scroll", "down", 300), *clicks, ask="[hits, scrollY]")
    assert done.found == [["outer"], 400]
    logged = [result.facts["click"] for result in done.results[1:]]
    assert [(one["hit"], one["offset"], one["changed"]) for one in logged] == [
        ('button "Outer"', [0, 0], False),
        ('button "Inner"', [0, 0], True),
    ]
    assert where(picture(done.last), GREEN) is None


def test_misses_are_said_and_logged_and_then_end_the_run(site, screen):
    site.pages["/"] = (
        f"<style>body:hover {{ background: pink }}</style><button {at(400, 200)}>Pay</button>"
    )
    model = Script(*(act("click_at", x=280, y=190 + n) for n in range(9)))
    agent = Agent(model, tools=[screen], strategy="react")
    run = agent.run("Pay")
    assert (run.status, run.usage.tool_calls) == ("stuck", 5)
    assert (
        '20 px to the left of and 10 px below the nearest, button "Pay" at (315, 165)'
        in model.last(1)
    )
    assert model.prompts[1][-1].images
    first = events(run, "tool_result")[0]
    assert first.outcome == "error"
    wanted = {
        "point": [280, 190],
        "hit": None,
        "offset": [-20, 10],
        "changed": False,
        "missed": True,
    }
    assert first.facts["click"].items() >= wanted.items()
    replayed = agent.replay(run)
    assert (replayed.status, replayed.reason) == ("stuck", run.reason)


def test_a_clock_does_not_hide_a_miss(on):
    page = "<p id=clock></p><script>setInterval(() => clock.textContent = Date.now(), 150)</script>"
    assert on(page, ("click_at", 300, 200)).last.facts["click"]["missed"]


def test_a_canvas_is_judged_by_its_pixels_in_a_browser_with_a_screen(site):
    site.pages["/"] = f"{CANVAS}<button {at(500, 0)} onclick=\"hit('save')\">Save</button>"
    browser = Browser(site.url, screen=True, viewport=(600, 300), args=OFFLINE)
    steps = [
        ("screenshot",),
        ("click_at", 50, 60),
        ("click_at", 300, 60),
        ("drag_at", 10, 20, 300, 150),
    ]
    done = visit(browser, *steps, ("click", "Save"))
    assert done.outcomes == ["ok", "ok", "error", "ok", "ok"]
    assert done.found == [["down", 50, 60], ["down", 10, 20], ["up", 300, 150], "save"]
    assert "Nothing changed" not in done.results[1].text + done.results[3].text
    assert 'button "Save" [e' in done.results[1].text
    assert [len(result.images) for result in done.results] == [1, 1, 1, 1, 0]


def test_keys_lists_dialogs_and_bad_points(on):
    page = f"""<select id=size {at(0, 0, 100)}><option>Small<option>Large</select>
    <input id=word {at(200, 0, 100)} onchange="hit(confirm('Keep ' + this.value + '?'))">"""
    steps = [
        ("click_at", 30, 15),
        ("type_keys", "Large"),
        ("press", "Enter"),
        ("click_at", 180, 15),
    ]
    steps += [
        ("type_keys", "né\n"),
        ("zoom", 0, 0, 50, 50),
        ("answer_dialog", True),
        ("click_at", 600, 5),
    ]
    done = on(page, *steps, ask="[size.value, word.value, hits]")
    assert done.found == ["Large", "né", [True]]
    assert "Small | Large" in done.results[0].text
    assert "Keep né?" in done.results[4].text
    assert done.outcomes[4:] == ["ok", "error", "ok", "error"]
    assert "x is from 0 to 599" in done.last.text


def test_marks_and_zoom(on):
    page = f"""<a href=#x {at(0, 900)}>Below</a><button {at(0, 100)}>Under</button><p {at(0, 100, 60, 60)}></p>
    <button {at(200, 100, 40, 40, "background:lime")} onclick="hit(1); this.textContent = 'Delete'">Go</button>"""
    done = on(page, ("zoom", 150, 75, 60, 30), ("click_mark", 2), ("click_mark", 1))
    assert [line for line in done.opening.splitlines() if "Mark" in line] == ['Mark 1: button "Go"']
    assert (done.outcomes, done.found) == (["ok", "error", "ok"], [1])
    zoomed = picture(done.results[0])
    assert zoomed.size == (240, 120)
    assert middle(zoomed, GREEN) == pytest.approx((60, 60), abs=4)


def test_a_mark_never_passes_to_another_control(site, screen):
    site.pages["/"] = (
        f"<button id=go {at(0, 0)} onmouseover=\"this.textContent = 'Delete'\" onclick=hit(1)>Go</button>"
    )
    done = visit(screen, ("click_mark", 1))
    assert (done.outcomes, done.found) == (["error"], [])


def test_a_secret_is_typed_on_its_own_site_and_covered_wherever_it_shows(on, other):
    other.pages["/"] = f"<input {at(0, 0, 100)}>"
    page = f"""<style>body {{ font: bold 20px monospace }} .red {{ color: red; font: inherit }}</style>
    <input class=red {at(0, 0, 300)} oninput="show(this.value)"><iframe src={other.url} {at(400, 0, 200, 60)}></iframe>
    <div {at(0, 80, 700, 300)}><p id=out></p><p id=host></p><iframe id=inner height=50></iframe><iframe id=turned height=50 style=rotate:180deg></iframe>
    <span style=color:lime>Public</span></div><script>function show(key) {{
      hit(key);
      out.innerHTML = `<b class=red>${{key.slice(0, 4)}}</b><i class=red>${{key.slice(4)}}</i>
        <select class=red><option>${{key}}</select> <input class=red value=${{key.toUpperCase()}}>`;
      host.attachShadow({{mode: "open"}}).innerHTML = `<b style=color:red>${{key}}</b>`;
      for (const frame of [inner, turned]) frame.contentDocument.body.innerHTML = `<b style=color:red>${{key}}</b>`;
    }}</script>"""
    typing = ("type_keys", "{{key}}")
    steps = [
        typing,
        ("click_at", 320, 15),
        typing,
        ("click_at", 20, 15),
        typing,
        ("zoom", 0, 0, 300, 150),
    ]
    done = on(page, *steps)
    assert (done.outcomes, done.found) == (["error", "ok", "error", "ok", "ok", "ok"], [KEY])
    assert "belongs to another site" in done.results[2].text
    assert [where(picture(result), RED) for result in done.results[4:]] == [None, None]
    assert where(picture(done.results[4]), GREEN)
    assert KEY not in str([event.record for event in done.run.trace])


def test_the_browsers_own_complaint_about_a_secret_is_covered(on):
    page = f"<form><input type=email autofocus {at(300, 20, 200)}></form>"
    below = picture(on(page, ("type_keys", "{{key}}\n")).last).crop((100, 50, 500, 120))
    assert len(below.getcolors()) == 1


def test_the_ruler_moves_nothing(site):
    site.pages["/"] = f"<p {at(1010, 610, 60, 60, 'background:lime')}>"
    shots = []
    screen = Screen(site.url, ruler=True, viewport=(1920, 1080), args=OFFLINE)

    def model(messages):
        shots.extend(messages[-1].images)
        return "Final Answer: seen"

    run = Agent(model, tools=[screen], strategy="react").run(
        "Look", check=lambda run: shots.append(run.environment(screen).screenshot())
    )
    ruled, plain = (Image.open(io.BytesIO(png)) for png in shots)
    assert (run.status, ruled.size) == ("finished", (1365, 768))
    assert middle(ruled, GREEN) == middle(plain, GREEN) == pytest.approx((739, 455), abs=1)
    assert [ruled.getpixel((x, 150)) == plain.getpixel((x, 150)) for x in (299, 300, 301)] == [
        True,
        False,
        True,
    ]


@pytest.mark.parametrize("toolset", [lambda: Screen("demo"), lambda: Browser("demo", screen=True)])
def test_a_model_that_cannot_see_is_refused_before_it_is_loaded(toolset):
    with pytest.raises(ValueError, match="local cannot take images"):
        Agent("local", tools=[toolset()]).run("Look")


@pytest.mark.parametrize(
    "options",
    [
        {"scale": 0},
        {"pixel_ratio": "2"},
        {"viewport": (100, 500)},
        {"viewport": "800x600"},
        {"viewport": (4000, 400), "scale": 3},
    ],
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=next(iter(options)).replace("_", " ")):
        Screen("demo", **options)


def test_sizes_and_offsets():
    assert [Display().size_for(*size) for size in [(1280, 720), (390, 844), (2000, 2000)]] == [
        (1280, 720),
        (390, 844),
        (768, 768),
    ]
    box = Box(10.5, 10, 20, 20)
    assert [box.offset_of(point) for point in [(11, 10), (10.4, 20), (25, 0)]] == [
        (0, 0),
        (-1, 1),
        (5, -10),
    ]


def test_a_program_may_miss_twice_and_is_shown_the_last_screenshot(site, screen):
    site.pages["/"] = f"<button {at(400, 200)} onclick=this.remove()>Pay</button>"
    source = """
        for x in (10, 10, 9000, 315):
            try:
                print(click_at(x, 165))
            except ToolError as error:
                print(error)
        zoom(0, 0, 100, 100)
        screenshot()
    """
    run, model = run_programs(screen, source)
    assert failures(run) == [("not_found", "none")] * 2 + [("bad_arguments", "none")]
    assert 'button "Pay" at (315, 165).\n' in model.last()
    assert 'Clicked (315, 165), on button "Pay".' in model.last()
    assert len(model.prompts[-1][-1].images) == 2


@pytest.mark.parametrize(("marks", "clicking"), [(True, "click_mark"), (False, "click_at")])
def test_a_small_model_gets_one_way_to_click_and_an_example_of_it(site, marks, clicking):
    site.pages["/"], asked = "<button>Go</button>", []

    def model(messages):
        asked.append("\n".join(message.content for message in messages))
        return '{"thought": "", "action": {"answer": "Seen."}}'

    screen = Screen(site.url, marks=marks, args=OFFLINE)
    Agent(Model(model, small=True), tools=[screen], strategy="react", protocol="json").run("Look.")
    assert set(re.findall(r"\bclick_\w+|\bdrag\b", asked[0])) == {clicking}
    assert f'"tool": "{clicking}"' in asked[0]
