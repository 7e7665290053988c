"""A tiny repository in WorkBench's layout, with tools and tasks of its own."""

import csv

from planloop.bench.suites.published.workbench import TABLES

_MODULE = """
import pandas as pd
from langchain.tools import tool

{table} = pd.read_csv("data/processed/rows.csv", dtype=str)
"""
_CALENDAR = '''
@tool("calendar.search_events", return_direct=False)
def search_events(query=""):
    """
    Looks through the diary.

    Parameters
    ----------
    query : str, optional
        Part of a {{title}}.
    """
    rows = CALENDAR_EVENTS[CALENDAR_EVENTS["title"].str.contains(query)]
    if rows.empty:
        return "The diary has none."
    return rows.to_dict(orient="records")

@tool("calendar.amend", return_direct=False)
def amend(key=None, field="title", text=None):
    """Changes an entry."""
    if key not in CALENDAR_EVENTS["key"].values:
        return "No such entry."
    CALENDAR_EVENTS.loc[CALENDAR_EVENTS["key"] == key, field] = text
    return "Amended."
'''
_TOOLKITS = f"""
from src.tools import {", ".join(TABLES)}
tools_with_side_effects = [calendar.amend]
all_tools = [calendar.amend, calendar.search_events]
"""
_CLOCK = 'import pandas as pd\nHARDCODED_CURRENT_TIME = pd.to_datetime("2031-03-04T08:30:00")\n'
TASKS = [
    ("Retitle 1.", ['calendar.amend.func(key="1", text="Tea\nbreak")'], "Retitle {key}."),
    ("Retitle 2.", ['calendar.amend.func(key="2", text="Tea\nbreak")'], "Retitle {key}."),
    ("Close 1.", ['calendar.amend.func(key="1", field="status", text="Shut")'], "Close {key}."),
    ("Close 9, if it is there.", [], "Close {key}, if it is there."),
]


def write_clone(root, tasks=TASKS):
    files = {f"src/tools/{name}.py": _MODULE.format(table=table) for name, table in TABLES.items()}
    files["src/tools/calendar.py"] += _CALENDAR
    files["src/tools/toolkits.py"] = _TOOLKITS
    files["src/data_generation/data_generation_utils.py"] = _CLOCK
    files["data/processed/rows.csv"] = "key,title,status\n1,Rowing,Open\n2,Choir,\n"
    listing = "data/processed/queries_and_answers/calendar_queries_and_answers.csv"
    for name, text in (files | {listing: ""}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    with (root / listing).open("w", newline="") as stream:
        csv.writer(stream).writerows([("query", "answer", "base_template"), *tasks])
    return f"workbench:{root}"
