"""JSON values: the one form in which arguments, results and answers travel."""

import base64
import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import hashlib
import io
import json
import math
import re
import sys
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from typing import Any, TypeAlias

from pydantic_core import PydanticSerializationError, to_jsonable_python

# Callers narrow by isinstance; a recursive alias would only add casts.
Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Json]

# `json.dumps` builds a new encoder for each call that has an option.
_LINE = json.JSONEncoder(ensure_ascii=False)
_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
_SORTED = json.JSONEncoder(sort_keys=True)


MAX_CHARACTERS = 100_000_000
#: Numbers, texts, lists and objects in one value. With the next, it bounds an endless one's memory.
MAX_PARTS = 5_000_000
MAX_ITEMS = 1_000_000
MAX_DEPTH = 150
#: What leads the text that stands for bytes that are not UTF-8.
BINARY = "data:application/octet-stream;base64,"

# The methods by which rows, arrays, frames and clients' objects give their own data, best first.
_EXPORTS = ("_asdict", "to_pylist", "as_py", "to_dicts", "tolist", "to_list", "to_dict", "as_dict")
_JSON_ONLY = re.compile(r"'when_used': 'json|'ser_json_")


class Unconvertible(ValueError):
    """A value cannot be had whole as JSON."""

    #: Whether an iterator was left half read, so that the code behind it has not finished.
    unfinished = False


def to_json(value: object) -> Json:
    """Return a copy of `value` as plain JSON data, with nothing left out. Raises Unconvertible."""
    if value is None or type(value) in (str, int, bool):
        return value
    return Converter().convert(value)


class Converter:
    """Converts one value, or its items as they come, and stops at the limits."""

    def __init__(self) -> None:
        self._parts = self._characters = 0

    def convert(self, value: Any, depth: int = 0) -> Json:
        kind = type(value)
        if kind is str:
            self._characters += len(value)
            if self._characters > MAX_CHARACTERS:
                raise Unconvertible(f"it is over the limit of {MAX_CHARACTERS:,} characters")
            return value
        if value is None or kind is int or kind is bool:
            return value
        if kind is float:
            # NaN is how numeric libraries write a missing value.
            return value if math.isfinite(value) else None if math.isnan(value) else dump(value)
        return self._compound(value, depth)

    def _compound(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if depth > MAX_DEPTH:
            raise Unconvertible(
                f"{_named(value)} contains itself, or is nested over {MAX_DEPTH} deep"
            )
        if kind is dict:
            return self._object(value.items(), depth + 1)
        if kind is list or kind is tuple:
            self._count(len(value))
            return [self.convert(item, depth + 1) for item in value]
        simpler = value if kind is _Fields else _simpler(value)
        if isinstance(simpler, _Fields):
            return self._object(simpler, depth + 1)
        if not isinstance(simpler, Iterator):
            return self.convert(simpler, depth + 1)
        items: list[Json] = []
        for item in simpler:
            self.append(items, item, value, depth + 1)
        return items

    def append(self, items: list[Json], item: object, source: object, depth: int = 1) -> None:
        """Add the next item of an iterator, which may have no end."""
        try:
            if len(items) == MAX_ITEMS:
                raise Unconvertible(f"{_named(source)} gives over {MAX_ITEMS:,} items")
            items.append(self.convert(item, depth))
            self._count(1)
        except Unconvertible as error:
            error.unfinished |= isinstance(source, types.GeneratorType | types.AsyncGeneratorType)
            raise

    def _object(self, fields: Any, depth: int) -> JsonObject:
        self._count(len(fields))
        made: JsonObject = {}
        for key, item in fields:
            name = key if type(key) is str else self._name(key, depth)
            if name in made:
                raise Unconvertible(f"two fields are both named {shorten(name, 60)!r}")
            self._characters += len(name)
            made[name] = self.convert(item, depth)
        return made

    def _name(self, key: object, depth: int) -> str:
        plain = self.convert(key, depth)
        return ",".join(map(as_text, plain)) if isinstance(plain, list) else as_text(plain)

    def _count(self, parts: int) -> None:
        self._parts += parts
        _require_within(self._parts)


class _Fields(list[tuple[Any, Any]]):
    """Names and values. Unlike a dict, it cannot lose one of two that have the same name."""


def _require_within(parts: int) -> None:
    if parts > MAX_PARTS:
        raise Unconvertible(f"it is over the limit of {MAX_PARTS:,} values")


def _named(value: object) -> str:
    kind = type(value)
    package = kind.__module__.partition(".")[0]
    return f"a value of type {'' if package == 'builtins' else f'{package}.'}{kind.__name__}"


def _simpler(value: Any) -> Any:
    """The same data, a step nearer to JSON. Raises Unconvertible."""
    if type(value) in (datetime.datetime, datetime.date, decimal.Decimal):  # the commonest
        return to_jsonable_python(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, bytes | bytearray | memoryview):
        try:
            return str(value, "utf-8")
        except UnicodeDecodeError:
            return BINARY + base64.b64encode(value).decode()
    if isinstance(value, str):
        return str.__str__(value)
    for read in (_of_numpy, _of_pandas, _of_model, _exported, _of_collection, _of_scalar):
        if (simpler := read(value)) is not NotImplemented:
            return simpler
    return _of_object(value)


def _of_numpy(value: Any) -> Any:
    # A library that has not been imported has made no value, so none is imported here.
    numpy = sys.modules.get("numpy")
    if not numpy or not isinstance(value, numpy.ndarray | numpy.generic):
        return NotImplemented
    _require_within(value.size)
    # `tolist` would drop the names of fields, and make bare numbers of times in nanoseconds.
    if value.dtype.names:
        return iter(value) if value.ndim else {name: value[name] for name in value.dtype.names}
    if value.dtype.kind == "M":
        return numpy.where(numpy.isnat(value), None, numpy.datetime_as_string(value)).tolist()
    return (value.astype("timedelta64[us]") if value.dtype.kind == "m" else value).tolist()


def _of_pandas(value: Any) -> Any:
    pandas: Any = sys.modules.get("pandas")
    if not pandas:
        return NotImplemented
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.Period | pandas.Interval):
        return str(value)  # the form in which pandas reads and writes them
    if isinstance(value, pandas.Timestamp) and value.nanosecond:
        return value.isoformat()
    if not isinstance(value, pandas.DataFrame | pandas.Series):
        return NotImplemented
    _require_within(value.size)
    index = value.index
    only_counts = index.name is None and index.equals(pandas.RangeIndex(len(index)))
    if isinstance(value, pandas.DataFrame):
        return _records(value, labelled=not only_counts)
    if only_counts:
        return value.tolist()
    if index.is_unique and index.nlevels == 1:
        return _Fields(value.items())
    return _records(value.to_frame("value" if value.name is None else value.name), labelled=True)


def _records(frame: Any, *, labelled: bool) -> Iterator[_Fields]:
    """A frame's rows. Its index may hold data, as after `groupby`, so it becomes columns."""
    if labelled:
        index = frame.index
        copies = [
            name in frame.columns and frame[name].values.tolist() == labels.values.tolist()
            for name, labels in zip(
                index.names, map(index.get_level_values, range(index.nlevels)), strict=True
            )
        ]
        if levels := [level for level, is_copy in enumerate(copies) if not is_copy]:
            frame = frame.reset_index(levels, allow_duplicates=True)
    names = [
        tuple(part for part in name if part != "") if isinstance(name, tuple) else name
        for name in frame.columns
    ]
    for row in frame.itertuples(index=False, name=None):
        yield _Fields(zip(names, row, strict=True))


def _of_model(value: Any) -> Any:
    kind: Any = type(value)
    if serializer := getattr(kind, "__pydantic_serializer__", None):
        # JSON mode fails on bytes and on a missing time, and reads a generator with no limit.
        if _has_json_form(kind):
            with contextlib.suppress(TypeError, ValueError):
                return serializer.to_python(value, mode="json", by_alias=True, fallback=to_json)
        dumped = serializer.to_python(value, by_alias=True)
        return NotImplemented if type(dumped) is kind else dumped
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    return NotImplemented


@functools.lru_cache(256)
def _has_json_form(model: Any) -> bool:
    """Whether a model says how some field is to be written as JSON."""
    return bool(_JSON_ONLY.search(repr(getattr(model, "__pydantic_core_schema__", ""))))


def _exported(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, Mapping):
        return _Fields(value.items())
    if isinstance(value, Sequence) and hasattr(kind, "keys"):  # a database's row
        return _Fields(zip(kind.keys(value), value, strict=True))
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue()
    method = next((name for name in _EXPORTS if callable(getattr(kind, name, None))), None)
    if method is None:
        return NotImplemented
    if isinstance(shape := getattr(value, "shape", None), tuple):
        _require_within(math.prod(shape))
    # A row or a table may have two columns of one name, of which its method would keep one.
    names = getattr(value, "column_names" if hasattr(kind, "column_names") else "_fields", ())
    if isinstance(names, list | tuple):
        Converter()._object([(name, None) for name in names], 0)
    return getattr(value, method)()


def _of_collection(value: Any) -> Any:
    """Not just anything iterable: a response or a message has more than what it iterates over."""
    if isinstance(value, Set):
        with contextlib.suppress(TypeError):  # the same order in every process, if there is one
            return sorted(value) if isinstance(value, set | frozenset) else list(value)
    is_items = isinstance(value, Iterator | Sequence | Set | ValuesView)
    return iter(value) if is_items else NotImplemented


def _of_scalar(value: Any) -> Any:
    """Dates, decimals, paths, ids and addresses, as pydantic writes them."""
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if hasattr(type(value), "__get_pydantic_core_schema__"):
        from pydantic import TypeAdapter

        return TypeAdapter(type(value)).dump_python(value, mode="json")
    try:
        return to_jsonable_python(value)
    except PydanticSerializationError:
        return NotImplemented


def _of_object(value: Any) -> JsonObject:
    """An object's attributes, if they are all public and all that there is to it."""
    if isinstance(value, types.SimpleNamespace):
        return vars(value)
    # The pickle protocol knows of slots, and refuses an object that has state outside Python.
    with contextlib.suppress(TypeError, ValueError):
        _, arguments, state, items, pairs = object.__reduce_ex__(value, 2)  # type: ignore[str-unpack]
        parts: Iterable[Any] = state if isinstance(state, tuple) else [state]
        fields = {name: item for part in parts for name, item in dict(part or {}).items()}
        is_whole = arguments == (type(value),) and items is None and pairs is None
        if is_whole and fields and all(isinstance(k, str) and k[:1] != "_" for k in fields):
            return fields
    raise Unconvertible(
        f"{_named(value)} has no JSON form: give a dict, a list, a dataclass or a pydantic model"
    )


def dump(value: Json) -> str:
    """Write a value as one line of JSON."""
    return _LINE.encode(value)


def as_text(value: Json) -> str:
    """Write a value for a reader: a string as it is, anything else as JSON."""
    return value if isinstance(value, str) else dump(value)


def encode(value: Json) -> bytes:
    """Write a value as UTF-8 JSON. A lone surrogate becomes its JSON escape."""
    return _COMPACT.encode(value).encode("utf-8", "backslashreplace")


def digest(value: Json) -> str:
    """Name a value by its content, whatever the order of its keys."""
    return digest_bytes(_SORTED.encode(value).encode())


def digest_bytes(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=10).hexdigest()


def is_blank(value: Json) -> bool:
    """Whether a value holds nothing. `0` and `False` are answers, so they are not blank."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list | dict) and not value)


def strings_in(value: Json) -> Iterator[str]:
    """Yield every string value at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def show_call(tool: str, args: Json) -> str:
    """Write a call as `tool(name=value)`."""
    if not isinstance(args, dict):
        return f"{tool}({as_text(args)})"
    return f"{tool}({', '.join(f'{name}={dump(value)}' for name, value in args.items())})"
