"""Clicks are drawn where they were made."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from planloop import Agent, ToolResult
from planloop.core.messages import image_id
from planloop.viewer.steps import click_in
from tests.support import Script, act


def test_clicks_are_drawn_on_the_screenshot_that_they_were_aimed_by(page, viewer, store):
    Image.new("RGB", (1000, 500), "white").save(file := io.BytesIO(), "PNG")

    def click_at(x: int, y: int) -> ToolResult:
        click = {"point": [x, y], "size": [1000, 500], "missed": x < 500, "on_control": x > 500}
        facts = {"click": click | {"image": image_id(file.getvalue())}}
        return ToolResult("Clicked.", images=(file.getvalue(),), facts=facts)

    model = Script(act("click_at", x=250, y=400), act("click_at", x=750, y=100), "Final Answer: Ok")
    run = Agent(model, tools=[click_at], strategy="react", store=store).run("Click")
    page.goto(f"{viewer.url}#/run/{run.id}")
    page.get_by_role("option").filter(has_text="missed").click()
    expect(page.get_by_label("Click 1 at 250, 400: missed", exact=True)).to_be_visible()
    image, ring = (page.locator(f".marked {part}").bounding_box() for part in ("img", ".ring"))
    across = (ring["x"] + ring["width"] / 2 - image["x"]) / image["width"]
    down = (ring["y"] + ring["height"] / 2 - image["y"]) / image["height"]
    assert (across, down) == pytest.approx((0.25, 0.8), abs=0.01)
    page.get_by_role("option").filter(has_text="Finished").click()
    expect(page.locator(".marked")).to_have_count(1)
    expect(page.locator(".marked text")).to_have_text(["1", "2"])


@pytest.mark.parametrize(
    "click",
    ["left", {"point": [1, 2]}, {"image": "a", "point": ["1) <", 2], "size": [9, 9]}],
)
def test_another_tools_fact_of_that_name_is_not_drawn(click):
    assert click_in({"click": click}) is None
