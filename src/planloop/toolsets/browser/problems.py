"""Why a browser step could not be done."""


class Problem(Exception):
    """Its text is for the model, and says what to try instead."""


class Moved(Exception):
    """The page was redrawn between looking and acting, and nothing was done."""


class Unresponsive(Problem):
    """The tab has hung or crashed, and cannot even be looked at."""


def first_line(error: Exception) -> str:
    """Playwright's message without the call's name and log, which may quote what was typed."""
    line = str(error).partition("\n")[0]
    head, _, rest = line.partition(": ")
    return (rest if "." in head and " " not in head else line).removeprefix("Error: ").rstrip(".")
