"""The viewer in a real browser."""

import json
import re
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue

from playwright.sync_api import expect

from planloop import Agent, ToolResult
from planloop.trace.folder import stored_file
from planloop.viewer.page import saved_page
from planloop.viewer.server import opened_in_browser
from tests.support import Script, act, events, program, serving
from tests.viewer.support import (
    TASK,
    append,
    file_of,
    frozen_run,
    long_run,
    paused_and_resumed,
    price,
    react_run,
)

expect.set_options(timeout=20_000)

MARKUP = (
    "</script><!--<img src=x onerror=\"document.title='taken'\"><b>$saved</b>\x1b[2J\u202e\ud800"
)


def visit(page, viewer, run, query=""):
    page.goto(f"{viewer.url}#/run/{run.id}{query}")
    expect(selected(page)).to_be_visible()


def selected(page):
    return page.get_by_role("option", selected=True)


def row(page, text):
    return page.get_by_role("option").filter(has_text=text).first


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def part(page, name):
    return page.get_by_role("group", name=name, exact=True)


def tiles(page):
    texts = page.locator(".tiles dt, .tiles dd").all_text_contents()
    return dict(zip(texts[::2], texts[1::2], strict=True))


def assert_image_is_drawn(page):
    image = part(page, "Images").get_by_role("img")
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("naturalWidth", 1)


def test_a_run_shows_its_outcome_plan_steps_and_tokens(page, viewer, store):
    visit(page, viewer, frozen_run(store))
    expect(page.get_by_role("heading", level=1)).to_have_text(TASK)
    assert list(tiles(page).items())[:4] == [
        ("Verdict", "Passed"),
        ("Status", "Finished"),
        ("Cost", "$0.0022"),
        ("Tokens", "1,8801,800 in, 80 out"),
    ]

    nodes = region(page, "Plan").get_by_role("button")
    assert [node.get_attribute("aria-description") for node in nodes.all()] == [
        "done",
        "repaired",
        "done, uses E1,E2",
        "done, uses E3",
        "done, after E4",
    ]
    lefts = [node.bounding_box()["x"] for node in nodes.all()]
    assert lefts[0] == lefts[1] < lefts[2] < lefts[3] < lefts[4]

    nodes.nth(3).click()
    expect(selected(page)).to_contain_text('order(product="kettle")')
    expect(part(page, "Result").locator("pre")).to_have_text("Ordered a kettle. heading: Your cart")
    expect(page.locator(".facts")).to_contain_text('urlhttp://shop.test/cartelementbutton "Order"')
    assert_image_is_drawn(page)
    page.get_by_text("Value", exact=True).click()
    expect(region(page, "Step")).to_contain_text(str(2**63 + 1))

    chart = region(page, "Tokens per call").get_by_role("img", name="4 calls, at most 620")
    chart.click(position={"x": chart.bounding_box()["width"] - 40, "y": 40})
    expect(selected(page)).to_contain_text("Model: solve")
    expect(region(page, "Tokens per call")).to_contain_text("Call 4 (solve): 600 in, 20 out")


def test_the_prompt_shown_is_the_one_that_was_sent(page, viewer, store):
    model = Script(act("price", product="lamp"), act("price", product="kettle"), "Final Answer: 25")
    run = Agent(model, tools=[price], strategy="react", store=store).run("Two\n\n  prices")
    visit(page, viewer, run)
    row(page, "Final Answer").click()
    expect(part(page, "Reply").locator("pre")).to_have_text("Final Answer: 25")
    page.get_by_text("4 messages that an earlier call also sent").click()
    expect(part(page, "Prompt").locator("pre")).to_have_count(6)
    sent = [{"role": message.role, "content": message.content} for message in model.prompts[-1]]
    assert part(page, "Prompt").locator("pre").all_text_contents() == [m["content"] for m in sent]
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy the prompt").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == {"messages": sent}
    assert tiles(page)["Tokens"] == "–not reported"


def test_everything_can_be_reached_by_keyboard(page, viewer, store):
    run = frozen_run(store)
    react_run(store)
    page.goto(viewer.url)
    expect(page.get_by_role("link", name=TASK)).to_have_count(2)
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(selected(page)).to_contain_text("Model: plan")
    page.keyboard.press("n")
    expect(selected(page)).to_contain_text("KeyError")
    expect(page.locator(".node[aria-current=true]")).to_contain_text("E2")
    page.keyboard.type("/cheaper(")
    expect(page.get_by_role("option")).to_have_count(2)
    for key in ("Enter", "End"):
        page.keyboard.press(key)
    expect(part(page, "Result")).to_contain_text("kettle")
    for key in (*["Shift+Tab"] * 3, "ArrowLeft", "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(selected(page)).to_contain_text('E1price(product="lamp")')
    expect(selected(page)).to_be_in_viewport()

    page.wait_for_url(re.compile(f"step={events(run, 'tool_call')[0].seq}$"))
    page.reload()
    expect(selected(page)).to_contain_text('E1price(product="lamp")')
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next problem")
    for key in ("Escape", "u"):
        page.keyboard.press(key)
    expect(page.get_by_role("link", name=TASK)).to_have_count(2)
    page.keyboard.type("jxjxc")
    expect(page.get_by_role("heading", name="Two runs")).to_be_visible()


def test_two_runs_side_by_side(page, viewer, store):
    lamp, kettle, planned = react_run(store), react_run(store, "kettle"), frozen_run(store)
    page.goto(f"{viewer.url}#/compare/{lamp.id}/{kettle.id}")
    expect(page.get_by_role("row", name="Verdict")).to_have_text("VerdictFailedPassed")
    expect(page.locator(".relation")).to_have_text(list("≠===≠≠≠≠"))  # the ports differ too
    page.keyboard.type("nn")
    expect(region(page, "Step of A")).to_contain_text("Ordered a lamp.")
    expect(region(page, "Step of B")).to_contain_text("Ordered a kettle.")

    page.goto(f"{viewer.url}#/compare/{kettle.id}/{planned.id}")
    expect(page.get_by_role("row", name="Tokens")).to_have_text("Tokens1,2601,880+49%")
    expect(row(page, 'price(product="lamp")').locator(".relation")).to_have_text("=")
    row(page, "Plan 1").click()
    expect(region(page, "Step of A")).to_have_text("Run A has no such step.")


def test_the_list_is_searched_filtered_and_paged(page, viewer, store):
    page.goto(viewer.url)
    expect(page.get_by_text("No runs yet")).to_be_visible()
    failed = react_run(store)
    for number in range(60):
        Agent(Script("ok"), store=store).run(f"Task number {number}.")
    (store / "broken.jsonl").write_text("{}\n")
    links = page.locator("tbody a")
    expect(page.get_by_role("button", name="All 61")).to_be_visible()
    expect(links).to_have_count(50)
    expect(links.first).to_have_text("Task number 59.")
    page.get_by_text("1 trace cannot be read").click()
    expect(page.get_by_text("broken.jsonl is not a planloop trace.")).to_be_visible()
    page.get_by_role("button", name="Older").click()
    expect(links).to_have_count(11)
    page.get_by_role("button", name="Failed 1").click()
    expect(links).to_have_text([failed.task])
    page.get_by_role("searchbox").fill("NUMBER 17.")
    expect(page.get_by_text("No run matches.")).to_be_visible()
    page.get_by_role("button", name="All 1").click()
    expect(links).to_have_text(["Task number 17."])

    page.goto(f"{viewer.url}#/run/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no run 'nothing'")


def test_a_live_run_is_followed_to_its_end(page, viewer, store):
    go_on = threading.Event()

    def wait() -> str:
        """Wait for the test."""
        go_on.wait(60)
        return "released"

    agent = Agent(Script(program("wait()\nfinish('All done.')")), tools=[wait], store=store)
    with ThreadPoolExecutor() as pool:
        pool.submit(agent.run, "Wait")
        try:
            page.goto(viewer.url)
            page.get_by_role("link", name="Wait").click()
            expect(selected(page)).to_contain_text("no result yet")
            expect(page.locator(".program .marks .tag")).to_have_text(["1 call", "running"])
            assert tiles(page)["Status"] == "Unfinished"
        finally:
            go_on.set()
    expect(selected(page)).to_contain_text("FinishedAll done.")
    expect(row(page, "line 1wait()")).to_contain_text("released")
    expect(page.locator(".program .marks .tag")).to_have_text(["1 call"])
    assert tiles(page)["Status"] == "Finished"

    viewer.shutdown()
    viewer.server_close()
    expect(page.get_by_text("The viewer has stopped.")).to_be_visible()
    expect(selected(page)).to_contain_text("All done.")


def test_pauses_resumes_unknown_events_and_damage_are_drawn(page, viewer, store):
    run = paused_and_resumed(store)
    append(file_of(store, run), ("", "hologram", {"colour": "blue"}))
    visit(page, viewer, run)
    assert tiles(page)["Status"] == "Finished"
    expect(page.locator(".row .title")).to_contain_text(
        ["Approvalput off", "Paused", "Resumed", "Approvalallowed", "order(", "Finished"]
    )
    expect(row(page, "hologram")).to_contain_text("colour: blue")
    with file_of(store, run).open("a") as trace:
        trace.write("damage\n")
    expect(page.get_by_role("alert")).to_contain_text(f"{run.id}.jsonl is damaged at line")


def test_a_thousand_steps_are_drawn_a_screen_at_a_time(page, viewer, store):
    visit(page, viewer, long_run(store, 1000))
    expect(region(page, "Timeline")).to_contain_text("2,004 steps")
    assert page.get_by_role("option").count() < 50
    page.get_by_role("listbox").press("End")
    page.keyboard.type("kk")
    expect(part(page, "Result")).to_contain_text(str(999 * 999))
    expect(selected(page)).to_be_in_viewport()


def test_outside_text_stays_text(page, viewer, store, tmp_path):
    def echo(text: str) -> ToolResult:
        facts = {text: text, "url": "javascript:alert(1)"}
        return ToolResult(text, text=MARKUP + "x" * 30_000, facts=facts)

    source = f"text = '''{MARKUP[:-1]}'''\necho(text)\nprint(text)\nraise ValueError(text)"
    run = Agent(Script(program(source), MARKUP), tools=[echo], store=store).run(MARKUP)
    append(file_of(store, run), (MARKUP, MARKUP, {"<b>": MARKUP}))
    saved = tmp_path / "run.html"
    saved.write_bytes(saved_page(stored_file(file_of(store, run))))
    shown = MARKUP.partition("\x1b")[0] + "\\x1b[2J\\u202e"
    routes = ["", f"#/compare/{run.id}/{run.id}", f"#/run/{run.id}"]
    for address in [*(viewer.url + route for route in routes), saved.as_uri()]:
        page.goto(address)
        expect(page.get_by_role("main")).to_contain_text(shown)
        for _ in range(9):
            assert page.locator("main :is(img, b, script, a:not([href^='#']))").count() == 0
            page.keyboard.press("j")
        assert page.title().endswith("· planloop")
    expect(page.locator(".program").get_by_text(shown)).to_have_count(3)
    row(page, "line 2echo(").click()
    page.get_by_role("button", name="Show more").click()
    assert part(page, "Result").locator("pre").text_content().endswith("x" * 30_000)


def test_a_saved_run_needs_nothing_else(page, store, tmp_path):
    file, saved = file_of(store, frozen_run(store)), tmp_path / "run.html"
    saved.write_bytes(saved_page(stored_file(file)))
    file.unlink()
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(saved.as_uri())
    row(page, "order(").click()
    assert tiles(page)["Verdict"] == "Passed"
    assert_image_is_drawn(page)
    assert [url for url in asked if not url.startswith("data:")] == [saved.as_uri()]
    assert page.get_by_role("link").count() == 0


def test_light_and_dark_and_narrow(page, viewer, store):
    one, other = frozen_run(store), react_run(store)
    light, dark = "rgb(246, 247, 249)", "rgb(14, 16, 21)"
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, viewer, one)
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.keyboard.press("t")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)
    routes = {f"run/{one.id}": ".node", f"compare/{one.id}/{other.id}": ".relation", "": ".task"}
    for route, drawn in routes.items():
        page.goto(f"{viewer.url}#/{route}")
        expect(page.locator(drawn).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


class _OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()

    def log_message(self, *args):
        pass


def test_another_page_gets_nothing_even_with_the_address(chromium, viewer, store):
    run = frozen_run(store)
    (image,) = next(e.images for e in run.trace if e.type == "tool_result" and e.images)
    attempts = """async ([home, data, picture]) => {
        const frame = Object.assign(document.createElement("iframe"), {src: home});
        await new Promise((done) => { frame.onload = done; document.body.append(frame); });
        const image = Object.assign(new Image(), {src: picture});
        const tries = [fetch(data), fetch(data, {mode: "no-cors"}), image.decode()];
        return (await Promise.allSettled(tries)).map((outcome) => outcome.status);
    }"""
    data = f"{viewer.url}runs/{run.id}"
    with serving(HTTPServer(("127.0.0.1", 0), _OtherSite)) as site, chromium.new_page() as page:
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        outcomes = page.evaluate(attempts, [viewer.url, data, f"{data}/images/{image}"])
        assert outcomes == ["rejected"] * 3
        assert page.frames[1].locator(".brand").count() == 0


def test_the_browser_is_not_given_the_secret_on_its_command_line(page, viewer, monkeypatch):
    given = Queue()
    monkeypatch.setattr(webbrowser, "open", given.put)
    with opened_in_browser(viewer.url):
        address = given.get(timeout=10)
        page.goto(address)
        expect(page.get_by_text("No runs yet")).to_be_visible()
    assert viewer.secret not in address
