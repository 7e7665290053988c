"""Where planloop keeps its files, and how one is replaced whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def home() -> Path:
    """Where commands keep traces."""
    if chosen := os.environ.get("PLANLOOP_HOME"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("planloop", appauthor=False) / "runs"


def cache_folder() -> Path:
    """Where things that can be made again are kept: converted models and document indexes."""
    if chosen := os.environ.get("PLANLOOP_CACHE"):
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("planloop", appauthor=False)


def link_folder(link: Path, target: Path) -> None:
    """On Windows a symbolic link needs a privilege, and a junction does not."""
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(str(target), str(link))
    else:
        link.symlink_to(target, target_is_directory=True)


@contextmanager
def replacement(
    file: Path, *, private: bool = True, sync: bool = True, name: str | None = None
) -> Iterator[Path]:
    """An empty draft beside a file, which takes its place if the block ends well. Raises OSError.

    Args:
        file: If it is a link, the link itself is replaced.
        private: Only its owner can read it, from the first byte. Otherwise it keeps its mode.
        sync: It is on the disk before the old one goes, so that a power cut leaves one of them.
        name: The draft's name, for a writer that holds a lock. It then clears up after one that
            was killed.
    """
    draft = file.with_name(name or f".planloop-{os.urandom(8).hex()}")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600 if private else 0o666, exist_ok=False)
        yield draft
        if sync:
            with draft.open("r+b") as stream:
                os.fsync(stream.fileno())
        if not private:
            with suppress(OSError):  # it is new, or its file system has no modes
                shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        with suppress(OSError):
            draft.unlink()
