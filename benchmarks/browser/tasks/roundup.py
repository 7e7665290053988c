"""Tasks on Roundup, graded on its SQLite database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sites.roundup_site import seeded
from sites.serving import Site

from tasks import Task

# Each query's first column is an id. The nosy lists are left out: assigning an issue changes them.
RECORDS = {
    "issue": """
        select i.id, i._title title, p._name priority, s._name status, u._username assignee,
            i.__retired__ retired,
            (select group_concat(_name, ' ') from (
                select _name from issue_keyword join _keyword k on k.id = linkid
                where nodeid = i.id order by _name)) keywords,
            (select group_concat(linkid) from issue_superseder where nodeid = i.id) superseder,
            (select count(*) from issue_files where nodeid = i.id) files,
            (select count(*) from issue_messages where nodeid = i.id) messages
        from _issue i left join _priority p on p.id = i._priority
            left join _status s on s.id = i._status left join _user u on u.id = i._assignedto""",
    "user": """
        select id, _username username, _realname realname, _address address, _phone phone,
            _organisation organisation, lower(_roles) roles, __retired__ > 0 retired
        from _user""",
    "keyword": "select id, _name name, __retired__ retired from _keyword",
}
NOTE = "The mist lasts ten minutes instead of two."
FOLLOW_UP = "Please replace the sensor this week."


def _rows(home: Path, query: str, *values: object) -> list[dict]:
    with closing(sqlite3.connect(f"{(home / 'db/db').as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query, values)]


def _records(home: Path) -> dict[str, dict]:
    return {
        f"{kind}{row['id']}": row for kind, query in RECORDS.items() for row in _rows(home, query)
    }


def _changed_only(site: Site, **changes: dict) -> bool:
    """The named records hold these values, and all else is as seeded."""
    expected, found = _records(seeded()), _records(site.data)
    for name, values in changes.items():
        # A new record may have any value in a field that the task does not mention.
        expected[name] = expected.get(name, found.get(name, {})) | values
    return found == expected


def _last_message(site: Site, issue: int) -> str:
    query = "select max(cast(linkid as integer)) id from issue_messages where nodeid = ?"
    (message,) = _rows(site.data, query, issue)
    return " ".join((site.data / f"db/files/msg/0/msg{message['id']}").read_text().split())


def _reported(site: Site) -> bool:
    issue = {"title": "Misting runs too long in bay 7", "priority": "urgent", "messages": 1}
    issue |= {"assignee": "oncall-night", "keywords": "misting scheduler"}
    keyword = {"name": "misting", "retired": 0}
    return _changed_only(site, issue19=issue, keyword8=keyword) and NOTE in _last_message(site, 19)


def _user_added(site: Site) -> bool:
    user = {"username": "electrician", "realname": "Site Electrician", "phone": "352"}
    user |= {"address": "electrician@greenhouse.invalid", "organisation": "Brightwire"}
    user |= {"roles": "user", "retired": 0}
    return _changed_only(site, user10=user, issue16={"assignee": "electrician"})


def _handed_over(site: Site) -> bool:
    moved = {f"issue{number}": {"assignee": "contractor2"} for number in [4, 5, 16]}
    return _changed_only(site, **moved, user8={"retired": 1})


def _escalated(site: Site) -> bool:
    issue = {"priority": "critical", "assignee": "contractor2", "messages": 5}
    return _changed_only(site, issue6=issue) and FOLLOW_UP in _last_message(site, 6)


TASKS: list[Task] = [
    Task(
        "roundup-report-issue",
        'Add the keyword "misting" to the tracker. Then report an urgent issue titled "Misting '
        'runs too long in bay 7", assigned to oncall-night, with the keywords misting and '
        f'scheduler and the description "{NOTE}"',
        "/tracker/",
        _reported,
    ),
    Task(
        "roundup-add-user",
        'Create an ordinary user with the login "electrician", the name "Site Electrician", the '
        'email address electrician@greenhouse.invalid, the organisation "Brightwire" and the phone '
        'number 352. No password is needed yet. Then assign "Rewire the pump relay" to that user.',
        "/tracker/",
        _user_added,
    ),
    Task(
        "roundup-hand-over",
        'The user "contractor" is leaving. Reassign every issue of theirs that is not resolved to '
        '"contractor2", and then retire the account "contractor".',
        "/tracker/",
        _handed_over,
    ),
    Task(
        "roundup-escalate-busiest",
        'Among the unresolved issues with the keyword "sensors", find the one with the most '
        "messages. Make it critical, assign it to contractor2, and add the comment "
        f'"{FOLLOW_UP}"',
        "/tracker/",
        _escalated,
    ),
]
