"""What runs before an agent's first program."""

# The interpreter's own `sorted`, `min` and `max` cannot wait for a tool inside `key=`. The aliases
# are there because a tool or a variable may take a built-in's name.
PRELUDE = """\
ToolError = RuntimeError
_iter, _len, _list, _range, _sorted, _min, _max = iter, len, list, range, sorted, min, max

def sorted(items, key=None, reverse=False):
    if key is None:
        return _sorted(items, reverse=reverse)
    items = _list(items)
    keys = [key(item) for item in items]
    return [items[i] for i in _sorted(_range(_len(keys)), key=lambda i: keys[i], reverse=reverse)]

def _extreme(pick, args, key, options):
    items = _list(args[0] if _len(args) == 1 else args)
    if key is None or not items:
        return pick(items, **options)
    keys = [key(item) for item in items]
    return items[pick(_range(_len(keys)), key=lambda i: keys[i])]

def min(*args, key=None, **options):
    return _extreme(_min, args, key, options)

def max(*args, key=None, **options):
    return _extreme(_max, args, key, options)
"""
