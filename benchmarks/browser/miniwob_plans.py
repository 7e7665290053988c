"""Plans in plain words for MiniWoB++, each made from the goal's text alone.

A task type is in if someone who knows that kind of page, but has not seen this episode's, can
write down every step from the goal, naming each element by its text, its kind or its order.
`LEFT_OUT` has every other type, under the part of that rule which it breaks. No type is in or out
for how it scores.
"""

import re
from collections.abc import Callable
from datetime import datetime

from scripted_runs import Step, step

LEFT_OUT = {
    "a step depends on reading, comparing or remembering what the page shows": """
        ascending-numbers book-flight book-flight-nodelay buy-ticket click-checkboxes-soft
        daily-calendar drag-sort-numbers find-greatest find-word generate-number guess-number
        hot-cold login-user-popup odd-or-even read-table read-table-2 scroll-text simon-says
        simple-algebra simple-arithmetic social-media-all stock-market terminal text-transform
        tic-tac-toe use-slider
    """,
    "the target must be searched for, in one hidden place after another": """
        click-collapsible-2 click-collapsible-2-nodelay click-tab-2 click-tab-2-hard
        click-tab-2-medium navigate-tree phone-book
    """,
    "the goal or the target is a colour, a shape or a picture": """
        click-color click-menu-2 click-shades click-shape count-shape count-sides drag-shapes
        drag-shapes-2 identify-shape number-checkboxes text-editor use-colorwheel-2 visual-addition
    """,
    "the pointer must go to a point, or follow a path": """
        bisect-angle chase-circle circle-center drag-circle drag-cube drag-single-shape draw-circle
        draw-line find-midpoint grid-coordinate highlight-text highlight-text-2 hover-shape
        moving-items resize-textarea right-angle
    """,
    "the goal is free prose, which takes a model and not a function to read": """
        email-inbox-forward-nl-turk email-inbox-nl-turk
    """,
}

Plan = list[Step]
Writer = Callable[..., Plan]

#: For each task type, the wordings of its goal, each with the function that gets its groups.
WORDINGS: dict[str, list[tuple[str, Writer]]] = {}

ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"]
ORDINALS += ["tenth", "eleventh"]
NTH = r"(\d+)(?:st|nd|rd|th)"


def plan_for(task: str, goal: str) -> Plan:
    for wording, write in WORDINGS[task]:
        if found := re.fullmatch(wording, goal):
            return write(*found.groups())
    raise ValueError(f"No plan for {task} fits the goal {goal!r}.")


def goal(tasks: str, wording: str) -> Callable[[Writer], Writer]:
    def register(write: Writer) -> Writer:
        for task in tasks.split():
            WORDINGS.setdefault(task, []).append((wording, write))
        return write

    return register


def nth(number: int | str) -> str:
    return ORDINALS[int(number) - 1]


def click(target: str) -> Step:
    return step("click", target=target)


def check(target: str) -> Step:
    return step("check", target=target)


def type_text(target: str, text: str) -> Step:
    return step("type_text", target=target, text=text)


def press(key: str) -> Step:
    return step("press", key=key)


SUBMIT = click('the "Submit" button')


# Buttons, links, tabs and menus


@goal("click-test", r"Click the button\.")
def only_button() -> Plan:
    return [click("the button")]


@goal("click-test-2 click-test-transfer", r"Click button (\w+)\.")
@goal("click-button unicode-test", r'Click on the "(.+)" button\.')
def named_button(name: str) -> Plan:
    return [click(f'the "{name}" button')]


@goal("click-button-sequence", r"Click button (\w+), then click button (\w+)\.")
def two_buttons(first: str, second: str) -> Plan:
    return named_button(first) + named_button(second)


@goal("button-delay", r"Click button (\w+), wait (\d+) seconds, then click button (\w+)\.")
def two_buttons_apart(first: str, seconds: str, second: str) -> Plan:
    return [*named_button(first), step("wait", seconds=int(seconds)), *named_button(second)]


@goal("click-link", r'Click on the link "(.+)"\.')
@goal("click-tab-2-easy", r'Switch between the tabs to find and click on the link "(.+)"\.')
def link(text: str) -> Plan:
    return [click(f'the "{text}" link')]


@goal("click-tab", r"Click on (Tab #\d)\.")
def tab(name: str) -> Plan:
    return [click(f'the "{name}" tab')]


@goal("click-dialog", r'Close the dialog box by clicking the "(x)"\.')
@goal("click-dialog-2", r'Click the button in the dialog box labeled "(.+)"\.')
def dialog_button(label: str) -> Plan:
    button = "close" if label == "x" else f'"{label}"'
    return [click(f"the {button} button in the dialog")]


@goal("click-widget", r'Click on a "(\w+)" widget\.')
def widget(kind: str) -> Plan:
    words = {"radio": "radio button", "text": "text input", "textarea": "text area"}
    return [click(f"the first {words.get(kind, kind)}")]


@goal("click-collapsible click-collapsible-nodelay", r"Expand the section below and click submit\.")
def collapsible() -> Plan:
    return [click("the section header"), SUBMIT]


@goal("click-menu", r"Select (.+)")
def menu(path: str) -> Plan:
    *parents, last = (f'the "{name}" menu item' for name in path.split(">"))
    return [*(step("hover", target=parent) for parent in parents), click(last)]


@goal("click-pie click-pie-nodelay", r'Expand the pie menu below .* item labeled "(.+)"\.')
def pie_menu(label: str) -> Plan:
    return [click('the "+" in the middle of the pie menu'), click(f'the "{label}" item')]


# Choices


@goal(
    "click-checkboxes click-checkboxes-large click-checkboxes-transfer",
    r"Select (.+) and click Submit\.",
)
def checkboxes(listed: str) -> Plan:
    names = [] if listed == "nothing" else listed.split(", ")
    return [*(check(f'the "{name}" checkbox') for name in names), SUBMIT]


@goal("click-option", r"Select (.+) and click Submit\.")
def radio_button(name: str) -> Plan:
    return [click(f'the "{name}" radio button'), SUBMIT]


@goal("choose-list", r"Select (.+) from the list and click Submit\.")
def dropdown(option: str) -> Plan:
    return [step("select", target="the dropdown list", option=option), SUBMIT]


@goal("click-scroll-list", r"Select (.+) from the scroll list and click Submit\.")
def scroll_list(options: str) -> Plan:
    return [step("select", target="the list", option=options.split(", ")), SUBMIT]


@goal("form-sequence-3", r'Choose (.+) from the dropdown, then click the button labeled "(.+)"\.')
def dropdown_and_button(option: str, button: str) -> Plan:
    return [step("select", target="the dropdown", option=option), *named_button(button)]


# Text fields


@goal("focus-text", r"Focus into the textbox\.")
def focus() -> Plan:
    return [click("the text field")]


@goal("focus-text-2", rf"Focus into the {NTH} input textbox\.")
def focus_nth(number: str) -> Plan:
    return [click(f"the {nth(number)} text field")]


@goal("enter-text enter-text-dynamic", r'Enter "(.+)" into the text field and press Submit\.')
def enter_text(text: str) -> Plan:
    return [type_text("the text field", text), SUBMIT]


@goal("enter-text-2", r'Type "(.+)" in all (upper|lower) case letters in the text input .*')
def enter_in_case(text: str, case: str) -> Plan:
    return enter_text(text.upper() if case == "upper" else text.lower())


@goal("enter-password", r'Enter the password "(.+)" into both text fields and press submit\.')
def password_twice(password: str) -> Plan:
    fields = ['the "Password" field', 'the "Verify password" field']
    return [*(type_text(field, password) for field in fields), SUBMIT]


@goal("login-user", r'Enter the username "(.+)" and the password "(.+)" into the text fields .*')
def login(user: str, password: str) -> Plan:
    return [
        type_text("the username field", user),
        type_text("the password field", password),
        click('the "Login" button'),
    ]


@goal("multi-layouts multi-orderings", r"Search for (.+) movies directed by (.+) from year (\d+)\.")
def movie_search(genre: str, director: str, year: str) -> Plan:
    return [
        type_text("the genre field", genre),
        type_text("the director field", director),
        type_text("the year field", year),
        click("the submit button"),
    ]


@goal("form-sequence-2", rf'Check the {NTH} radio button .* "(.+)" into the {NTH} textbox\.')
def radio_and_field(radio: str, text: str, field: str) -> Plan:
    return [
        check(f"the {nth(radio)} radio button"),
        type_text(f"the {nth(field)} text field", text),
        SUBMIT,
    ]


@goal("copy-paste", r"Copy the text in the textarea below, paste it into the textbox .*")
@goal("copy-paste-2", rf"Copy the text from the {NTH} text area below and paste it .*")
def copy_and_paste(number: str | None = None) -> Plan:
    return [
        click(f"the {nth(number)} text area" if number else "the text area"),
        press("Control+A"),
        press("Control+C"),
        click("the empty text field"),
        press("Control+V"),
        SUBMIT,
    ]


@goal(
    "use-autocomplete use-autocomplete-nodelay",
    r'Enter an item that starts with "([^"]+)"(?: and ends with "([^"]+)")?\.',
)
def autocomplete(start: str, end: str | None) -> Plan:
    suggestion = f'the first suggestion that ends with "{end}"' if end else "the first suggestion"
    return [type_text('the "Tags" field', start), click(suggestion), SUBMIT]


# Dates, times, colours and numbers


@goal("enter-date", r"Enter (.+) as the date and hit submit\.")
def date_field(date: str) -> Plan:
    return [type_text("the date field", f"{datetime.strptime(date, '%m/%d/%Y'):%Y-%m-%d}"), SUBMIT]


@goal("enter-time", r"Enter (.+) as the time and press submit\.")
def time_field(time: str) -> Plan:
    return [type_text("the time field", f"{datetime.strptime(time, '%I:%M %p'):%H:%M}"), SUBMIT]


@goal(
    "choose-date choose-date-easy choose-date-medium choose-date-nodelay",
    r"Select (\d+)/(\d+)/2016 as the date and hit submit\.",
)
def date_picker(month: str, day: str) -> Plan:
    # The field is read-only, and its calendar opens at December 2016.
    return [
        click("the date field"),
        *[click('the "Prev" button in the calendar')] * (12 - int(month)),
        click(f'day "{int(day)}" in the calendar'),
        SUBMIT,
    ]


CSS_COLOURS = {
    "aqua": "00FFFF",
    "black": "000000",
    "blue": "0000FF",
    "gold": "FFD700",
    "gray": "808080",
    "green": "008000",
    "lime": "00FF00",
    "magenta": "FF00FF",
    "maroon": "800000",
    "navy": "000080",
    "olive": "808000",
    "orange": "FFA500",
    "pink": "FFC0CB",
    "purple": "800080",
    "red": "FF0000",
    "silver": "C0C0C0",
    "teal": "008080",
    "white": "FFFFFF",
    "yellow": "FFFF00",
}


@goal("use-colorwheel", r"Select (\w+) with the color picker and hit Submit\.")
def colour_field(name: str) -> Plan:
    return [type_text("the color field", CSS_COLOURS[name]), SUBMIT]


@goal("use-spinner", r"Select (-?\d+) with the spinner and hit Submit\.")
def spinner(number: str) -> Plan:
    # It starts at 0 and ignores the keyboard.
    arrow = "up" if int(number) > 0 else "down"
    return [*[click(f"the spinner's {arrow} arrow")] * abs(int(number)), SUBMIT]


def slide(slider: str, value: int, lowest: int) -> Plan:
    nudges = [press("ArrowRight")] * (value - lowest)
    return [click(f"the handle of {slider}"), press("Home"), *nudges]


@goal("form-sequence", rf"Select (-?\d+) with the slider, click the {NTH} checkbox, .*")
def slider_and_checkbox(value: str, box: str) -> Plan:
    return [*slide("the slider", int(value), -10), check(f"the {nth(box)} checkbox"), SUBMIT]


@goal("use-slider-2", r"Set the sliders to the combination \[(\d+),(\d+),(\d+)\] and submit\.")
def sliders(*values: str) -> Plan:
    plan = []
    for number, value in enumerate(values, 1):
        plan += slide(f"the {nth(number)} slider", int(value), 0)
    return [*plan, SUBMIT]


# Scrolling and dragging


@goal("scroll-text-2", r"Scroll the textarea to the (top|bottom) of the text hit submit\.")
def scroll_to_end(end: str) -> Plan:
    return [step("scroll", direction=end, target="the text area"), SUBMIT]


@goal("sign-agreement", r"Click the cancel button\.")
def cancel() -> Plan:
    return named_button("Cancel")


@goal("sign-agreement", r'Scroll to the bottom .* enter the name "(.+)" then press "(.+)"')
def sign(name: str, button: str) -> Plan:
    return [
        step("scroll", direction="bottom", target="the text area"),
        type_text('the "Name" field', name),
        *named_button(button),
    ]


@goal("drag-box", r"Drag the smaller box so that it is completely inside the larger box\.")
def box_into_box() -> Plan:
    return [step("drag", source='the small box "s"', destination='the large box "L"'), SUBMIT]


def drag_item(name: str, destination: str) -> Plan:
    return [step("drag", source=f'the "{name}" item', destination=destination)]


@goal("drag-items", r"Drag (.+) to the (top|bottom)\.")
def drag_to_end(name: str, end: str) -> Plan:
    return drag_item(name, f"the {'first' if end == 'top' else 'last'} item in the list")


@goal("drag-items", rf"Drag (.+) to the {NTH} position\.")
def drag_to_position(name: str, number: int | str) -> Plan:
    return drag_item(name, f"the {nth(number)} item in the list")


@goal("drag-items drag-items-grid", r"Drag (.+) (up|down|left|right) by one(?: position)?\.")
def drag_by_one(name: str, direction: str) -> Plan:
    side = {"up": "above", "down": "below"}.get(direction, f"to the {direction} of")
    return drag_item(name, f'the item {side} "{name}"')


@goal("drag-items-grid", r"Drag (.+) to the (?:(top|center|bottom) )?(left|center|right)\.")
def drag_to_cell(name: str, row: str | None, column: str) -> Plan:
    rows, columns = ["top", "center", "bottom"], ["left", "center", "right"]
    return drag_to_position(name, 3 * rows.index(row or "center") + columns.index(column) + 1)


# Small applications

INBOXES = "email-inbox email-inbox-noscroll"


@goal(
    f"{INBOXES} email-inbox-delete email-inbox-important email-inbox-star-reply",
    r"Find the email by (.+) and click the (trash|star) icon to .*",
)
def email_icon(sender: str, icon: str) -> Plan:
    return [click(f'the {icon} icon in the email from "{sender}"')]


@goal(
    f"{INBOXES} email-inbox-reply email-inbox-star-reply",
    r'Find the email by (.+) and reply to them with the text "(.+)"\.',
)
def reply(sender: str, text: str) -> Plan:
    return [
        click(f'the email from "{sender}"'),
        click('the "Reply" button'),
        type_text("the reply text area", text),
        click("the send icon"),
    ]


@goal(f"{INBOXES} email-inbox-forward", r"Find the email by (.+) and forward that email to (.+)\.")
def forward(sender: str, recipient: str) -> Plan:
    return [
        click(f'the email from "{sender}"'),
        click('the "Forward" button'),
        type_text('the "to" field', recipient),
        click("the send icon"),
    ]


@goal("email-inbox-forward-nl", r"(.+)")
def forward_in_other_words(text: str) -> Plan:
    """Of the two names, the sender is the one that the email is from or by, or who sent it."""
    openers = "Find|Forward|Give|Go|I|Locate|Look|Navigate|Please|Search|Send|The"
    names = re.findall(rf"(?<![\w-])(?!(?:{openers})\b)[A-Z][\w'-]*(?: [A-Z][\w'-]*)?", text)
    first, second = names
    first_sent = re.search(rf"(from|by) {first}\b|{first} (sent|wants his)", text)
    return forward(first, second) if first_sent else forward(second, first)


@goal("search-engine", rf'Use the textbox to enter "(.+)" and press "Search", .* the {NTH} .*')
def search(query: str, number: str) -> Plan:
    page, place = divmod(int(number) - 1, 3)
    return [
        type_text("the search field", query),
        click('the "Search" button'),
        *([click(f'the link to page "{page + 1}"')] if page else []),
        click(f"the title of the {nth(place + 1)} search result"),
    ]


@goal("social-media", r'For the user (\S+), click on the "(.+)" button\.')
def act_on_post(user: str, action: str) -> Plan:
    post = f'the post by "{user}"'
    if action in ("Reply", "Retweet", "Like"):
        return [click(f"the {action.lower()} icon in {post}")]
    item = f"{action} {user}" if action in ("Mute", "Block") else action
    return [click(f"the more options icon in {post}"), click(f'the "{item}" menu item')]


@goal("social-media-some", r'Click the "(\w+)" button on (\d+) posts? by (\S+) and then click .*')
def act_on_posts(action: str, count: str, user: str) -> Plan:
    posts = [f'the {ordinal} post by "{user}"' for ordinal in ORDINALS[: int(count)]]
    return [*(click(f"the {action.lower()} icon in {post}") for post in posts), SUBMIT]


@goal("order-food", r"Order one of each item: (.+)")
def order_by_name(dishes: str) -> Plan:
    adding = [click(f'the "+" button for "{dish.strip()}"') for dish in dishes.split(",")]
    return [*adding, *named_button("Order!")]


@goal("order-food", r"Order (\d+) items that are (.+)")
def order_by_kind(count: str, kind: str) -> Plan:
    adding = [click(f'the "+" button of the first item marked "{kind}"')] * int(count)
    return [*adding, *named_button("Order!")]
