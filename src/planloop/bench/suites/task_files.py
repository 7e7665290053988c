"""A user's own tasks, from the records of a file."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from planloop.agent.setup import Loader
from planloop.bench.suites.environment import Kit, given_what_it_names
from planloop.bench.suites.records import Record, misspelt, placed, shown
from planloop.bench.suites.tasks import MAX_TASKS, Suite, Task
from planloop.util.records import heading_key
from planloop.util.values import Json, JsonObject, as_text, is_blank

#: Not `{{name}}`, which is a secret, nor a shell's `${name}`.
PLACEHOLDER = re.compile(r"(?<![{$\\])\{([^\W\d][\w ]*)\}(?!\})")
_QUOTED_LIST = re.compile(r"""\[\s*["'“‘]""")
_STRAIGHT = str.maketrans("“”‘’", "\"\"''")


class Filler:
    """Unless it is `strict`, braces around a name that it does not know are ordinary text."""

    def __init__(self, values: JsonObject, *, strict: bool) -> None:
        self._names = {heading_key(name): name for name in values}
        self._values, self._strict = values, strict
        self.used: set[str] = set()
        self.unknown: list[str] = []

    def fill(self, field: str, given: Json) -> Json:
        if isinstance(given, list):
            return [self.fill(field, one) for one in given]
        if not isinstance(given, str):
            return given
        return PLACEHOLDER.sub(lambda found: self._value(field, found), given)

    def _value(self, field: str, found: re.Match[str]) -> str:
        name = self._names.get(heading_key(found[1]))
        if name is None and (field == "regex" or not self._strict):
            self.unknown += [found[0]] * (field != "regex")
            return found[0]
        if name is None or is_blank(self._values[name]):
            raise ValueError(f"{field} has {found[0]}, but this task has no value for it.")
        self.used.add(name)
        text = as_text(self._values[name])
        if field in ("url", "browser") and found.start():  # at the start, it is the site itself
            return quote(text, safe="")
        return re.escape(text) if field == "regex" else text


_OWN = ("id", "task", "template", "site", "instances")
_GRADERS = ("answer", "min_f1", "must_include", "regex", "url", "check", "judge")
_SURROUNDINGS = (
    "tools",
    "docs",
    "mcp",
    "browser",
    "allow",
    "login",
    "workspace",
    "test",
    "reset",
    "send",
)
FIELDS = (*_OWN, *_GRADERS, *_SURROUNDINGS)
#: Other names in common use. Each counts only where the field's own name is absent.
ALIASES = {
    "id": ("task_id",),
    "task": ("question", "prompt", "input", "intent", "instruction", "goal"),
    "answer": ("answers", "expected", "expected_answer", "target", "label", "reference", "exact"),
    "browser": ("start_url",),
}
HEADINGS = (*FIELDS, *(alias for aliases in ALIASES.values() for alias in aliases))

_FIELD_OF = {heading_key(name): name for name in FIELDS}
_LISTS = ("answer", "must_include", "url", "tools", "docs", "mcp", "allow", "send")
_FILLED = ("task", "answer", "must_include", "regex", "url", "judge", "browser")


def read_tasks(file: Path, content: Json, given: Kit) -> Suite:
    """`given` is what the command's flags add to each task. Raises ValueError."""
    top, records = _split(file, content)
    name, instructions = top.pop("name", file.stem), top.pop("instructions", "")
    reader = _Reader(file, given)
    tasks = [task for record in records for task in reader.tasks_in(record, top)]
    if not tasks:
        raise ValueError(f"{file} has no tasks.")
    resets = frozenset(task._kit.reset.rpartition(":")[2] for task in tasks if task._kit.reset)
    if resets:
        tasks = [replace(task, _kit=replace(task._kit, not_tools=resets)) for task in tasks]
    suite = Suite(tasks, name=as_text(name), instructions=as_text(instructions or ""))
    if unused := [name for name, used in reader.others.items() if not used]:
        suite._notes.append(f"{file.name}: no grader or template uses {', '.join(unused[:20])}.")
    for placeholder, place in list(reader.unfilled.items())[:5]:
        suite._notes.append(
            f"{file.name}, {place}: {placeholder} has no value, and stays as it is."
        )
    return suite


def _split(file: Path, content: Json) -> tuple[JsonObject, list[Json]]:
    """What holds for every task, and the tasks' own records."""
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = content[0] if isinstance(content[0].get("tasks"), list) else content
    if isinstance(content, list):
        return {}, content
    top = {k.lower(): v for k, v in content.items()} if isinstance(content, dict) else {}
    if not isinstance(records := top.pop("tasks", None), list):
        raise ValueError(f"{file}, line 1: a suite is a list of tasks, or has one under `tasks`.")
    return top, records


class _Reader:
    def __init__(self, file: Path, given: Kit) -> None:
        self._file, self._given, self._folder = file, given, file.absolute().parent
        self._places: dict[str, str] = {}
        self._records = 0
        #: The names that are no field, and whether any task has used each.
        self.others: dict[str, bool] = {}
        #: What looks like a placeholder and has no value, with where it first stands.
        self.unfilled: dict[str, str] = {}
        self._loader = Loader()

    def tasks_in(self, record: Json, top: JsonObject) -> Iterator[Task]:
        self._records += 1
        place = record.place if isinstance(record, Record) else f"task {self._records}"
        try:
            if not isinstance(record, dict):
                raise ValueError(f"a task is a mapping of names to values, not {shown(record)}.")
            if all(map(is_blank, record.values())):
                return
            own = _sorted_out(record)
            if isinstance(record, Record) and record.is_row:
                own |= {name: _listed_in(name, own[name]) for name in _LISTS if name in own}
            own = _sorted_out(top) | own
            for row in _instances(own, place, f"{len(self._places) + 1}"):
                place = row.place
                yield self._task(row)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self._file}, {place}: {error}") from None

    def _task(self, row: Record) -> Task:
        values = {name: value for name, value in row.items() if name not in FIELDS}
        fields = {name: value for name, value in row.items() if name in FIELDS}
        if "task" not in fields and not PLACEHOLDER.search(as_text(fields.get("template", ""))):
            hint = self._slip_among(values) or f"It has: {', '.join(row)[:200]}."
            raise ValueError(f"there is no task: the text for the agent is missing. {hint}")
        wording = _text_in("task", fields.get("task", fields.get("template")))
        filler = Filler(
            values | {n: fields[n] for n in ("id", "site") if n in fields},
            strict=row.get("instances") is True or "task" not in fields,
        )
        filled = {n: filler.fill(n, fields[n]) for n in _FILLED[1:] if n in fields}
        text = filler.fill("task", wording)
        fields |= filled
        kit = self._kit(fields)
        # All that a function is given counts as used; the rest must not change its fingerprint.
        given_task = [self._takes_task(spec) for spec in (kit.check, kit.reset) if spec]
        used = {n: v for n, v in values.items() if any(given_task) or n in filler.used}
        self.others |= {name: self.others.get(name, False) or name in used for name in values}
        for placeholder in filler.unknown:
            self.unfilled.setdefault(placeholder, row.place)
        if slip := self._slip_among({n: v for n, v in values.items() if n not in filler.used}):
            raise ValueError(slip)
        task = Task(
            id=self._new_id(fields, row.place),
            task=text,
            answer=_several_in("answer", fields.get("answer")) or None,
            min_f1=_fraction_in("min_f1", fields.get("min_f1")),
            must_include=_several_in("must_include", fields.get("must_include")),
            url=_several_in("url", fields.get("url")) or None,
            **{n: _text_in(n, fields[n]) for n in ("regex", "judge", "site") if n in fields},  # type: ignore[arg-type]
            template=_text_in("template", fields.get("template", wording * (text != wording)))
            or None,
            values=used,
            _kit=kit,
        )
        if not task._graders:
            raise ValueError(f"the task has no grader: give it one of {', '.join(_GRADERS)}.")
        if task.url and not kit.browser:
            raise ValueError("url grades where a browser ended, but the task has no browser.")
        return task

    def _takes_task(self, spec: str) -> bool:
        return "task" in given_what_it_names(self._loader.function(spec), task=None).keywords

    def _slip_among(self, values: JsonObject) -> str | None:
        for name in values:
            if meant := misspelt(name, FIELDS):
                return f"{name} is not a field. Correct it to {meant}, or give it another name."
        return None

    def _new_id(self, fields: JsonObject, place: str) -> str:
        name = _text_in("id", fields.get("id", len(self._places) + 1))
        if name in self._places:
            raise ValueError(f"the id {name} is taken, by the task at {self._places[name]}.")
        if len(self._places) == MAX_TASKS:
            raise ValueError(f"a suite has at most {MAX_TASKS:,} tasks.")
        self._places[name] = place
        return name

    def _kit(self, fields: JsonObject) -> Kit:
        def one(name: str) -> str | None:
            return _text_in(name, fields[name]) if name in fields else None

        def paths(name: str) -> tuple[Path, ...]:
            return tuple(self._path(name, path) for path in _several_in(name, fields.get(name)))

        start = one("browser")
        is_page = start and "://" not in start and start.lower().endswith((".html", ".htm"))
        return Kit(
            tools=paths("tools"),
            docs=paths("docs"),
            mcp=tuple(_several_in("mcp", fields.get("mcp"))),
            browser=self._path("browser", start) if start and is_page else start,
            allow=tuple(_several_in("allow", fields.get("allow"))),
            login=next(iter(paths("login")), None),
            workspace=next(iter(paths("workspace")), None),
            test=one("test"),
            send=paths("send"),
            check=self._function("check", one("check")),
            reset=self._function("reset", one("reset")),
        ).over(self._given)

    def _path(self, name: str, given: str) -> Path:
        path = (self._folder / Path(given).expanduser()).resolve()
        if not path.exists():
            raise ValueError(f"{name} names {given}, but there is no {path}.")
        return path

    def _function(self, name: str, spec: str | None) -> str | None:
        if spec is None:
            return None
        file, _, function = spec.rpartition(":")
        if not file.endswith(".py") or not function.isidentifier():
            raise ValueError(f"{name} should be FILE.py:FUNCTION, not {shown(spec)}.")
        return f"{self._path(name, file)}:{function}"


def _sorted_out(record: JsonObject) -> JsonObject:
    """The record with each field under its own name, and without what was left empty."""
    keys = {name: heading_key(name) for name in record}
    names = {name: _FIELD_OF[key] for name, key in keys.items() if key in _FIELD_OF}
    if len(set(names.values())) < len(names):
        raise ValueError("a field is given twice, in two spellings.")
    wording = " ".join(as_text(record[n]) for n in names if names[n] in ("task", "template"))
    variables = set(map(heading_key, PLACEHOLDER.findall(wording)))
    for field, aliases in ALIASES.items():
        others = [
            n for n, k in keys.items() if k in map(heading_key, aliases) and k not in variables
        ]
        if field not in names.values() and len(others) > 1:
            raise ValueError(f"{' and '.join(others)} could each be the {field}: name one so.")
        if field not in names.values() and others:
            names[others[0]] = field
    return {
        names.get(n, n.strip()): value
        for n, value in record.items()
        if not (n in names and is_blank(value))
    }


def _instances(fields: JsonObject, place: str, number: str) -> Iterator[Record]:
    if "instances" not in fields:
        yield placed(fields, place)
        return
    instances = fields.pop("instances")
    if not isinstance(instances, list) or not all(isinstance(one, dict) for one in instances):
        raise ValueError("instances is a list, with a mapping of names to values for each task.")
    for count, instance in enumerate(instances, 1):
        name = {"id": f"{as_text(fields.get('id', number))}-{count}"}
        kept = {_FIELD_OF.get(heading_key(n), n): v for n, v in instance.items() if not is_blank(v)}
        yield placed(fields | name | kept | {"instances": True}, getattr(instance, "place", place))


def _text_in(name: str, value: Json) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{name} is text, not {shown(value)}. In YAML, put it in quotes.")
    return as_text(value).strip()


def _several_in(name: str, value: Json) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [_text_in(name, item) for item in items if not is_blank(item)]


def _listed_in(name: str, cell: str) -> Json:
    """A table's cell, which may hold a list as JSON or Python writes one."""
    if _QUOTED_LIST.match(cell):
        for spelling in (cell, cell.translate(_STRAIGHT)):
            try:
                with warnings.catch_warnings(action="ignore"):  # of a stray backslash
                    return list(ast.literal_eval(spelling))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
        raise ValueError(f"{name} starts as a list, but is not one: {shown(cell)}.")
    if name != "must_include":
        return cell
    numbers = re.fullmatch(r"\[([-\d., ]+)\]", cell)
    return numbers[1].split(",") if numbers else cell.split("|")


def _fraction_in(name: str, value: Json) -> float | None:
    if value is None:
        return None
    said = _text_in(name, value).replace(",", ".")
    try:
        return float(said.removesuffix("%")) / (100 if said.endswith("%") else 1)
    except ValueError:
        raise ValueError(f"{name} is a number from 0 to 1, not {shown(value)}.") from None
