"""Every page's examples do what it says, and its links lead somewhere."""

import re

import pytest

import planloop.jobs
from tests.pages import run_page
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
WITH_EXAMPLES = [
    page for page in PAGES if re.search(r"^```(python|console)$", page.read_text("utf-8"), re.M)
]


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CI", raising=False)  # or a page's own tests could not record


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_in_a_page(page, serve):
    run_page(page, serve())


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```python\nprint(1)  # prints: 2\n```", "does not print '2'"),
        ("<!-- reply: Hello -->\n```python\npass\n```", "replies unused"),
        ("```console\n$ echo one\n...\ntwo\n```", "printed:\none"),
        ("```console\n$ exit 1\n```", "page.md:1: exit 1"),
    ],
)
def test_a_page_that_is_wrong_fails(text, complaint, serve, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        run_page(tmp_path / "page.md", serve())


@pytest.mark.parametrize("package", [planloop, planloop.jobs], ids=["planloop", "jobs"])
def test_a_reference_that_lists_its_names_has_them_all(package):
    page = ROOT / "docs" / "api" / f"{package.__name__.rpartition('.')[2]}.md"
    listed = re.findall(r"^::: .*\.(\w+)(?<!Options)$", page.read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(package.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in titles], path
