"""Where planloop keeps its files."""

import os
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
