"""Code that runs before an agent's first program, to fill the interpreter's gaps."""

#: Models often use these with no import.
MODULES = ("collections", "datetime", "json", "math", "re", "time")

MAX_ARGUMENT_DEPTH = 100
TOO_LARGE = "an argument is too large, or nested too deeply"

# A tool or a variable may take a built-in's name, so each one that is used here has an alias.
_USED = "dict id isinstance iter len list max min print range sorted str type zip"

# The interpreter's own `sorted`, `min` and `max` cannot wait for a tool inside `key=`. And it gives
# its host a view, a range or a function as the text of its `repr`, and a set in no fixed order.
PRELUDE = f"""\
import {", ".join(MODULES)}
ToolError = RuntimeError
{"; ".join(f"_{name}_ = {name}" for name in _USED.split())}
_CODE_ = ("function", "builtin_function_or_method", "partial", "type", "module", "Match", "Pattern")
_SCALARS_ = (str, int, float, bytes)

def sorted(items, key=None, reverse=False):
    if key is None:
        return _sorted_(items, reverse=reverse)
    items = _list_(items)
    keys = [key(item) for item in items]
    order = _sorted_(_range_(_len_(keys)), key=lambda i: keys[i], reverse=reverse)
    return [items[i] for i in order]

def _extreme_(pick, args, key, options):
    items = _list_(args[0] if _len_(args) == 1 else args)
    if key is None or not items:
        return pick(items, **options)
    keys = [key(item) for item in items]
    return items[pick(_range_(_len_(keys)), key=lambda i: keys[i])]

def min(*args, key=None, **options):
    return _extreme_(_min_, args, key, options)

def max(*args, key=None, **options):
    return _extreme_(_max_, args, key, options)

def _data_(value, seen=None, depth=0):
    if value is None or _isinstance_(value, _SCALARS_):
        return value
    if _type_(value).__name__ in _CODE_:
        raise TypeError("an argument must be data, not a " + _type_(value).__name__)
    if depth > {MAX_ARGUMENT_DEPTH}:
        raise ValueError("{TOO_LARGE}")
    seen = {{}} if seen is None else seen
    if _id_(value) not in seen:
        if _isinstance_(value, _dict_):
            plain = {{key: _data_(item, seen, depth + 1) for key, item in value.items()}}
        else:
            try:
                items = _iter_(value)
            except TypeError:
                return value
            plain = [_data_(item, seen, depth + 1) for item in items]
        seen[_id_(value)] = (value, plain)
    return seen[_id_(value)][1]

def _parallel_(make):
    def parallel(*items):
        if _len_(items) == 1 and not _isinstance_(items[0], _str_):
            if _isinstance_(items[0], _dict_):
                return items[0]
            items = _list_(items[0])
        for item in items:
            if _type_(item).__name__ == "function":
                raise TypeError("parallel takes calls, not functions: [read(x) for x in xs]")
        made = make([item if _isinstance_(item, _str_) else None for item in items])
        return [new if _isinstance_(old, _str_) else old for old, new in _zip_(items, made)]
    return parallel

def _show_(value):
    if value is not None:
        _print_(value)
"""
