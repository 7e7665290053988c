"""Pieces of llama.cpp's grammar notation, GBNF."""

import json
from collections.abc import Iterable


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def either(options: Iterable[str]) -> str:
    return f"({' | '.join(options)})"
