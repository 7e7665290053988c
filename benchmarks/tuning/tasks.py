"""Generated tasks to tune a model on, and a scripted teacher that solves them.

The site `held-out` shares no tool, name, description or wording with the site `training`. It does
share the twelve kinds of task.
"""

import inspect
import random
import re
from dataclasses import make_dataclass
from functools import cache
from typing import NamedTuple

from planloop import ToolError, tool
from planloop.bench import Suite, Task

TOOLS_SHOWN = 4


class Domain(NamedTuple):
    """Things have two numbers and belong to a group. A group has a number and a word."""

    thing: str
    size: str
    other: str
    group: str
    level: str
    label: str
    verb: str


class Side(NamedTuple):
    site: str
    domains: str
    names: str
    #: Forms of a read's name, and of its description.
    reads: list[str]
    notes: list[str]
    #: Which of a kind's wordings are its own, and how many tasks each gives.
    wordings: slice
    each: int


TRAINING = Side(
    "training",
    """truck mileage payload depot capacity manager service
    printer toner speed office headcount building restart
    course fee enrolment department budget dean archive
    parcel weight value courier rating city dispatch
    hotel rate occupancy chain revenue founder book
    patient age pulse ward census nurse discharge
    album length sales studio rent owner publish
    turbine output height operator profit country inspect
    ticket priority backlog queue limit lead close
    player score salary club attendance coach suspend
    invoice amount tax vendor balance region pay
    sensor reading battery gateway latency firmware calibrate
    painting width price gallery area curator insure
    repository stars size organization quota admin lock
    flight duration delay airline fleet hub cancel
    field acreage tonnage estate rainfall steward irrigate""",
    "Atlas Birch Cobalt Delta Ember Fjord Garnet Harbor Indigo Juniper Kestrel Lumen Maple Nimbus "
    "Onyx Pioneer Quartz Raven Sierra Tundra Umber Vega Willow Zephyr A12 B7 C-40 X9 north-2 ops "
    "Red_Fox Blue_Ridge Old_Mill Santa_Rosa alpha bravo echo tango",
    ["{what}", "get_{what}", "{what}_of", "{of}_{what}", "find_{what}", "lookup_{what}"],
    [
        "The {what} of a {of}.",
        "Get a {of}'s {what}.",
        "Look up the {what} for one {of}.",
        "Gives the {of}'s {what}.",
    ],
    slice(0, 4),
    11,
)
HELD_OUT = Side(
    "held-out",
    """beehive population temperature apiary elevation keeper harvest
    telescope aperture magnification observatory altitude director align
    kiln heat volume workshop wattage potter clean
    lighthouse range brightness district coastline warden repaint
    glacier thickness drift valley depth ranger survey
    puppet strings mass theatre seating patron mend""",
    "Arden Bexley Corvo Dunmore Elsin Farrow Gilroy Hollis Ivel Jarrah Kirra Lorne Marlow Norrin "
    "Orla Penrith Q55 R-3 Silver_Tarn west-8",
    ["read_{what}", "{what}_for", "query_{of}_{what}", "fetch_{what}"],
    ["Reports which {what} is on record for the given {of}.", "Current {what}, by {of} name."],
    slice(4, 6),
    3,
)

#: Each kind has the tools that it needs, its program, and six wordings. A field in capitals is a
#: tool's name.
KINDS = {
    "number": (
        "SIZE",
        'finish({SIZE}("{a}"))',
        "What is the {size} of {thing} {a}?",
        "Tell me {a}'s {size}.",
        "Look up the {size} for the {thing} {a}.",
        "I need the {size} of {a}.",
        "{a} is one of our {thing}s. How high is its {size}?",
        "Could you check what {size} is listed under {a}?",
    ),
    "word": (
        "LABEL",
        'finish({LABEL}("{g}"))',
        "Name the {label} of {group} {g}.",
        "Which {label} does {g} have?",
        "Find {g}'s {label}.",
        "For the {group} {g}, what is the {label}?",
        "I forget the {label} over at {g}. Remind me.",
        "Someone asked about the {group} {g} and its {label}; what do I say?",
    ),
    "chained-word": (
        "GROUP LABEL",
        '{group_} = {GROUP}("{a}")\nfinish({LABEL}({group_}))',
        "What is the {label} of the {group} of {thing} {a}?",
        "Find the {group} that {a} belongs to, and give its {label}.",
        "Which {label} does {a}'s {group} have?",
        "Tell me the {label} for the {group} that has the {thing} {a}.",
        "The {thing} {a} sits in some {group}. Who is the {label} there?",
        "I want to reach the {label} at whichever {group} holds {a}. Who is it?",
    ),
    "chained-number": (
        "GROUP LEVEL",
        '{group_} = {GROUP}("{a}")\nfinish({LEVEL}({group_}))',
        "What is the {level} of the {group} that {thing} {a} is in?",
        "Give the {level} of {a}'s {group}.",
        "Look up the {group} of {a}, then report that {group}'s {level}.",
        "How large is the {level} of the {group} with the {thing} {a}?",
        "Wherever {a} is kept, that {group} has a certain {level}. State it.",
        "Starting from the {thing} {a}, work out its {group}'s {level}.",
    ),
    "sum": (
        "SIZE",
        'finish({SIZE}("{a}") + {SIZE}("{b}"))',
        "What is the total {size} of {a} and {b}?",
        "Add the {size} of {thing} {a} to that of {b}.",
        "How much {size} do the {thing}s {a} and {b} have together?",
        "Give the combined {size} of {a} and {b}.",
        "Between them, {a} and {b} come to what {size}?",
        "Take {a} plus {b}: what {size} does that make overall?",
    ),
    "difference": (
        "OTHER",
        'finish({OTHER}("{a}") - {OTHER}("{b}"))',
        "How much more {other} does {a} have than {b}?",
        "What is the difference in {other} between {thing} {a} and {b}?",
        "Subtract the {other} of {b} from that of {a}.",
        "How much higher is {a}'s {other} than {b}'s?",
        "By what margin does {a} exceed {b} in {other}?",
        "{a} beats {b} on {other}. What is the gap?",
    ),
    "product": (
        "SIZE",
        'finish({SIZE}("{a}") * {n})',
        "What is {n} times the {size} of {a}?",
        "Multiply the {size} of {thing} {a} by {n}.",
        "What is the total {size} of {n} {thing}s like {a}?",
        "If we had {n} of {a}, how much {size} would that be?",
        "Suppose {a}'s {size} grew {n}-fold. What would it be?",
        "Scale the {size} of {a} up by a factor of {n}.",
    ),
    "field": (
        "RECORD",
        'finish({RECORD}("{a}")["{other}"])',
        "What {other} does the {thing} {a} have?",
        "Report the {other} of {a}.",
        "From the details of {a}, give me the {other}.",
        "Show {thing} {a}'s {other}.",
        "All I care about for {a} is its {other}. What is it?",
        "Pull up {a} and read me the {other} figure.",
    ),
    "sum-over-list": (
        "MEMBERS SIZE",
        'finish(sum({SIZE}({thing}) for {thing} in {MEMBERS}("{g}")))',
        "What is the total {size} of the {thing}s in {group} {g}?",
        "Add up the {size} of every {thing} of {g}.",
        "Sum the {size} over all of {g}'s {thing}s.",
        "How much {size} do all {thing}s in {g} have together?",
        "Across the whole {group} {g}, what do the {thing}s amount to in {size}?",
        "Tally the {size} for each {thing} at {g} into one figure.",
    ),
    "largest": (
        "MEMBERS OTHER",
        'finish(max({MEMBERS}("{g}"), key=lambda {thing}: {OTHER}({thing})))',
        "Which {thing} in {group} {g} has the highest {other}?",
        "Find the {thing} of {g} with the most {other}.",
        "Of {g}'s {thing}s, name the one with the largest {other}.",
        "What is the top {thing} by {other} in {g}?",
        "At {g}, one {thing} leads all others on {other}. Which?",
        "Pick out whichever {thing} at {g} is greatest in {other}.",
    ),
    "write-if": (
        "SIZE WRITE",
        'if {SIZE}("{a}") > {limit}:\n    {WRITE}("{a}")\n    finish("Done.")\n'
        'finish("Nothing to do.")',
        "{Verb} {thing} {a} if its {size} is over {limit}.",
        "If the {size} of {a} is above {limit}, {verb} it.",
        "Check {a}'s {size}, and {verb} it when that is more than {limit}.",
        "{Verb} {a}, but only if it has a {size} greater than {limit}.",
        "Should {a} turn out to exceed {limit} in {size}, please {verb} it.",
        "Provided its {size} tops {limit}, go ahead and {verb} the {thing} {a}.",
    ),
    "write-each": (
        "MEMBERS OTHER WRITE",
        'for {thing} in {MEMBERS}("{g}"):\n    if {OTHER}({thing}) < {limit}:\n'
        '        {WRITE}({thing})\nfinish("Done.")',
        "{Verb} every {thing} in {group} {g} whose {other} is under {limit}.",
        "For each {thing} of {g}, {verb} it if its {other} is below {limit}.",
        "{Verb} all of {g}'s {thing}s with less than {limit} {other}.",
        "In {g}, find the {thing}s with a {other} lower than {limit} and {verb} them.",
        "Any {thing} at {g} that falls short of {limit} in {other}: please {verb} it.",
        "Go through the {group} {g} and {verb} those {thing}s not reaching {limit} {other}.",
    ),
}


def make(name, note, parameter, returns, table, read_only=True):
    def call(*args, **named):
        (key,) = (*args, *named.values())
        if key not in table:
            raise ToolError(f"There is no {parameter} {key!r}.")
        return table[key]

    only = inspect.Parameter(parameter, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=str)
    call.__signature__ = inspect.Signature([only], return_annotation=returns)
    call.__annotations__ = {parameter: str, "return": returns}
    call.__name__, call.__doc__ = name, note
    return name, tool(read_only=read_only)(call)


class World:
    """Six things in two groups, and the tools that tell of them."""

    def __init__(self, side: Side, d: Domain, rng: random.Random) -> None:
        names = [name.replace("_", " ") for name in rng.sample(side.names.split(), 10)]
        things, groups = names[:6], names[6:8]
        numbers = iter(rng.sample(range(101, 999), 14))
        self.size, self.other = ({one: next(numbers) for one in things} for _ in range(2))
        self.level = {one: next(numbers) for one in groups}
        self.label = dict(zip(groups, names[8:], strict=True))
        self.members = {groups[0]: things[:3], groups[1]: things[3:]}
        self.group = {one: group for group in groups for one in self.members[group]}
        record = make_dataclass("Record", [(d.size, int), (d.other, int)])
        records = {one: record(self.size[one], self.other[one]) for one in things}

        def read(what, of, returns, table):
            name, note = (rng.choice(f).format(what=what, of=of) for f in (side.reads, side.notes))
            return make(name, note, rng.choice([of, of, "name"]), returns, table)

        write = rng.choice([d.verb, f"{d.verb}_{d.thing}"])
        self.tools = {
            "SIZE": read(d.size, d.thing, int, self.size),
            "OTHER": read(d.other, d.thing, int, self.other),
            "GROUP": read(d.group, d.thing, str, self.group),
            "LEVEL": read(d.level, d.group, int, self.level),
            "LABEL": read(d.label, d.group, str, self.label),
            "MEMBERS": read(f"{d.thing}s", d.group, list[str], self.members),
            "RECORD": read(rng.choice(["details", "record"]), d.thing, record, records),
            "WRITE": make(
                write, f"{d.verb.title()} a {d.thing}.", d.thing, None, dict.fromkeys(things), False
            ),
        }


def outcome(kind, world, a, b, g, n, limit):
    """The right answer, and the things to write to."""
    size, other, members = world.size, world.other, world.members[g]
    if kind == "write-if":
        return None, [a] * (size[a] > limit)
    if kind == "write-each":
        return None, [one for one in members if other[one] < limit]
    answers = {
        "number": size[a],
        "word": world.label[g],
        "chained-word": world.label[world.group[a]],
        "chained-number": world.level[world.group[a]],
        "sum": size[a] + size[b],
        "difference": other[a] - other[b],
        "product": size[a] * n,
        "field": other[a],
        "sum-over-list": sum(size[one] for one in members),
        "largest": max(members, key=other.get),
    }
    return str(answers[kind]), []


def checker(answer, writes, rivals):
    """An answer may be a sentence, but may not also name the things that it was to choose from."""

    def check(run):
        calls = [e for e in run.trace if e.kind == "tool_call"]
        made = [value for call in calls if not call.read_only for value in call.args.values()]
        said = re.sub(r"(?<=\d),(?=\d{3})", "", str(run.answer))

        def says(word):
            return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(\.0)?(?!\w|\.\d)", said))

        answered = answer is None or (says(answer) and not any(map(says, rivals)))
        return (
            bool(run.status == "finished" and calls and sorted(made) == sorted(writes)) and answered
        )

    return check


def generate(side, kind, wording, name, d):
    """A task, and the program that solves it."""
    rng = random.Random(name)
    needed, program = KINDS[kind][0].split(), KINDS[kind][1]
    world = World(side, d, rng)
    a, b = sorted(rng.sample(list(world.size), 2), key=world.other.get, reverse=True)
    g = rng.choice(list(world.members))
    if kind == "write-if":
        limit = world.size[a] + rng.choice([-60, -30, 40])
    else:
        limit = sorted(world.other[one] for one in world.members[g])[rng.choice([0, 1])] + 1
    values = {"a": a, "b": b, "g": g, "n": rng.randint(3, 12), "limit": limit}
    # Only one tool can give a number, so that each task has one right program.
    same = {"SIZE", "OTHER"} if kind == "field" else {"RECORD"}
    spare = [role for role in world.tools if role not in needed and role not in same]
    roles = needed + rng.sample(spare, TOOLS_SHOWN - len(needed))
    rng.shuffle(roles)
    names = {role: world.tools[role][0] for role in roles}
    fields = d._asdict() | values | names | {"Verb": d.verb.title(), "group_": f"its_{d.group}"}
    answer, writes = outcome(kind, world, **values)
    rivals = set(world.members[g]) - {answer} if kind == "largest" else ()
    task = Task(
        id=name,
        task=wording.format(**fields),
        site=side.site,
        template=name.rpartition("/")[0],
        tools=[world.tools[role][1] for role in roles],
        check=checker(answer, writes, rivals),
    )
    return task, (names[needed[0]], program.format(**fields))


@cache
def solved():
    found = []
    for side in (TRAINING, HELD_OUT):
        domains = [Domain(*line.split()) for line in side.domains.splitlines()]
        for kind, (_, _, *wordings) in KINDS.items():
            for wording in wordings[side.wordings]:
                template = f"{kind}-{wordings.index(wording) + 1}"
                for d in random.Random(template).sample(domains, side.each):
                    found.append(generate(side, kind, wording, f"{template}/{d.thing}", d))
    return found


def teacher(messages):
    """A scripted model: it knows each task's program."""
    system, asked = messages[0].content, messages[-1].content
    (program,) = {
        program
        for task, (first_tool, program) in solved()
        if asked.endswith(task.task) and f"\n{first_tool}(" in system
    }
    return f"```python\n{program}\n```"


def SUITE():
    return Suite([task for task, _ in solved()], name="generated")
