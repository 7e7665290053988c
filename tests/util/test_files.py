import stat

import pytest

from planloop.util.files import cache_folder, home, replacement


def mode(file):
    return stat.S_IMODE(file.stat().st_mode)


@pytest.fixture
def file(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("old")
    file.chmod(0o640)
    return file


def test_the_folders_follow_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("PLANLOOP_HOME", str(tmp_path / "a"))
    monkeypatch.setenv("PLANLOOP_CACHE", str(tmp_path / "b"))
    assert (home(), cache_folder()) == (tmp_path / "a", tmp_path / "b")


def test_a_file_is_replaced_only_at_the_end_and_is_private_throughout(file):
    with replacement(file) as draft:
        assert mode(draft) == 0o600
        draft.write_text("new")
        assert file.read_text() == "old"
    assert (file.read_text(), mode(file), list(file.parent.iterdir())) == ("new", 0o600, [file])


def test_one_that_is_not_private_keeps_its_mode(file):
    with replacement(file, private=False) as draft:
        draft.write_text("new")
    assert (file.read_text(), mode(file)) == ("new", 0o640)


def test_an_interruption_leaves_the_old_file_and_no_draft(file):
    with pytest.raises(KeyboardInterrupt), replacement(file) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (file.read_text(), list(file.parent.iterdir())) == ("old", [file])


def test_a_link_is_replaced_and_not_followed(file):
    link = file.with_name("link")
    link.symlink_to(file)
    with replacement(link) as draft:
        draft.write_text("new")
    assert (link.is_symlink(), link.read_text(), file.read_text()) == (False, "new", "old")


def test_a_named_draft_clears_up_after_a_writer_that_was_killed(file):
    file.with_name("notes.part").write_text("left behind")
    with replacement(file, name="notes.part") as draft:
        assert draft.read_text() == ""
    assert list(file.parent.iterdir()) == [file]


def test_a_missing_folder_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError), replacement(tmp_path / "gone" / "file"):
        pass
