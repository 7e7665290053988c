"""What a routine's file holds. docs/routines.md describes its stored form."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from planloop.util.values import Json, JsonObject, as_text

FORMAT_VERSION = 1
MAX_STEPS = 1000
MAX_INPUTS = 100


def _listed(given: Json) -> Json:
    return given if isinstance(given, list) else [given]


def _as_text(given: Json) -> Json:
    return as_text(given) if isinstance(given, int | float) else given


_Text = Annotated[str, BeforeValidator(_as_text)]
_Texts = Annotated[list[_Text], BeforeValidator(_listed)]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Leaves(_Part):
    """What a step should leave behind."""

    #: The path of the browser's address, in which `*` stands for any one segment.
    page: str | None = None
    #: Text on the page.
    shows: _Texts = []
    #: Conditions on its value, written like a plan's `expect`.
    result: Annotated[list[JsonObject], BeforeValidator(_listed)] = []


class Entry(_Part):
    """A step as it is written."""

    id: str = ""
    tool: str
    for_each: Any = None
    args: JsonObject = {}
    expect: JsonObject | None = None
    #: A browser step that makes a lasting change, and does not just move about or fill in a form.
    commits: bool = False
    #: Its inputs may match a whole part of a name.
    partial: bool = False
    leaves: Leaves = Field(default_factory=Leaves)


class Uses(_Part):
    """The command's options for the tools. Paths are taken from the routine's folder."""

    browser: str | None = None
    login: str | None = None
    attach: str | None = None
    allow: _Texts = []
    secrets: _Texts = []
    grounder: str | None = None
    uploads: _Texts = []
    downloads: str | None = None
    tools: _Texts = []
    docs: _Texts = []
    mcp: _Texts = []


class Script(_Part):
    format: int
    task: _Text
    #: Each input's example, which also gives its type.
    inputs: JsonObject = {}
    #: The inputs that may be empty.
    optional: _Texts = []
    secrets: _Texts = []
    uses: Uses = Field(default_factory=Uses)
    #: The path of the browser's first page.
    starts: str | None = None
    #: Its pages offer to sign in even when all is well.
    sees_sign_in: bool = False
    steps: list[Entry]
