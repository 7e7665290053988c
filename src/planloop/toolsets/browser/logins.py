"""Saved logins: Playwright's storage state, with a version."""

import json
from pathlib import Path
from typing import Any

from planloop.util.files import replacement
from planloop.util.values import JsonObject

FORMAT_VERSION = 1


def read_login(file: Path) -> Any:
    """The cookies and storage in a file from `planloop login`, or from Playwright itself."""
    try:
        state = json.loads(file.read_bytes())  # which also reads UTF-16, and passes over a BOM
    except OSError as error:
        raise ValueError(f"The login {file} cannot be read: {error.strerror}.") from None
    except ValueError:
        state = None
    if not isinstance(state, dict) or not isinstance(state.get("cookies"), list):
        raise ValueError(f"{file} is not a saved login. Make one with: planloop login URL -o FILE")
    if state.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"The login {file} was saved by a newer planloop. Upgrade to use it.")
    return {"cookies": state["cookies"], "origins": state.get("origins", [])}


def write_login(file: Path, state: JsonObject) -> None:
    """Write it whole or not at all, readable by its owner only from the first byte."""
    with replacement(file) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION} | state), "utf-8")
