"""The JavaScript that runs in each frame. Its files share one scope, in the order given here."""

from functools import cache
from importlib.resources import files

#: How a frame's script is reached from an expression.
HANDLE = 'window[Symbol.for("planloop")]'


@cache
def source() -> str:
    names = ("watch", "describe", "walk", "act", "screen", "witness")
    body = "\n".join(files(__name__).joinpath(f"{n}.js").read_text("utf-8") for n in names)
    return f"(() => {{\nif ({HANDLE}) return;\n{body}\n{HANDLE} = offered;\n}})()"
