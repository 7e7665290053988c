"""A Browser's options, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from planloop.toolsets.browser.grounding.base import Grounder
from planloop.toolsets.browser.sites import Site, Sites, site_of_start


@dataclass(frozen=True, kw_only=True)
class Settings:
    url: str
    allowed: Sequence[Site]
    secrets: Mapping[str, tuple[Site | None, str]]
    login: Path | None
    attach: str | None
    headless: bool
    grounder: Grounder
    uploads: Sequence[Path]
    downloads: Path | None
    wait: float
    args: Sequence[str]

    @cached_property
    def start_site(self) -> Site:
        return site_of_start(self.url)

    @cached_property
    def sites(self) -> Sites:
        return Sites([self.start_site, *self.allowed])
