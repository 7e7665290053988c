"""Cuts a test run's output down to a size, keeping the failures."""

import re

_LONGEST_LINE = 300
_GAP = "[...]"

# What is kept first comes first.
_WANTED = (
    re.compile(r"^(FAILED|ERROR|FAIL|not ok|--- FAIL|Timeout)\b"),
    re.compile(r"^E  |^\S*(Error|Exception)\b|\bpanic"),
    re.compile(r"^_{3,} .* _{3,}$|^> |^\S+:\d+:|^\s+File \"|^Traceback"),
    re.compile(r"(?i)\b(fail(ed|ure|s)?|error|assert\w*|expected)\b"),
)
_LAST_LINES = 3
_CONTEXT = 2


def excerpt(output: str, room: int) -> str:
    if len(output) <= room:
        return output
    width = min(_LONGEST_LINE, max(room // 4, 40))
    lines = [
        line if len(line) <= width else f"{line[: width // 2]}{_GAP}{line[-width // 2 :]}"
        for line in output.split("\n")
    ]
    kinds = [[n for n, line in enumerate(lines) if kind.search(line)] for kind in _WANTED]
    around = [
        n + step for kind in kinds[:3] for n in kind for step in range(-_CONTEXT, _CONTEXT + 1)
    ]
    backwards = range(len(lines) - 1, -1, -1)
    kept: set[int] = set()
    # No kind may take over half of what is left, or a long list of names would hide every cause.
    for group in (backwards[:_LAST_LINES], *kinds, around, *kinds, backwards):
        floor = 0 if group is backwards else room // 2
        for n in group:
            if n in kept or not 0 <= n < len(lines):
                continue
            alone = n - 1 not in kept and n + 1 not in kept
            cost = len(lines[n]) + 1 + (len(_GAP) + 1) * alone
            if room - cost < floor:
                break
            kept.add(n)
            room -= cost
    return "\n".join(
        f"{_GAP}\n{lines[n]}" if n and n - 1 not in kept else lines[n] for n in sorted(kept)
    )
