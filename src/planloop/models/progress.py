"""Progress of a model's download and conversion: a bar on a terminal, and a few lines in a log."""

import sys
from typing import Any

from huggingface_hub.utils.tqdm import tqdm

SECONDS_BETWEEN_LINES = 15.0


class ProgressBar(tqdm):
    """The hub client's bar, so `HF_HUB_DISABLE_PROGRESS_BARS` turns it off."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._to_log = not (sys.stderr and sys.stderr.isatty())
        if self._to_log:
            wait = SECONDS_BETWEEN_LINES
            # The delay keeps files that come quickly out of the log.
            options |= {"mininterval": wait, "maxinterval": 2 * wait, "delay": wait, "miniters": 1}
            options |= {"bar_format": "{desc}: {percentage:.0f}%, {remaining} left", "leave": False}
            options["disable"] = False
        super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if not self._to_log:
            super().display(msg, pos)
        elif msg is None and self.total:  # not the text that wipes a bar, nor a bar of no work
            print(self, file=sys.stderr, flush=True)
