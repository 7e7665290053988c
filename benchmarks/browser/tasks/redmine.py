"""Tasks on Redmine in French: two worded in French, and two in English."""

import hashlib
import sqlite3
from contextlib import closing

from sites.redmine_site import DATABASE
from sites.serving import Site

from tasks import Task

# The last id that the seed gives in each table.
LAST_ISSUE = 17
LAST_JOURNAL = 2
LAST_USER = 14
LAST_MEMBER = 13
TIME_ENTRIES = 12
NEW_PASSWORD = "Atelier-5830-nord"
ISSUES = """
    FROM issues i
    JOIN projects p ON p.id = i.project_id
    JOIN trackers t ON t.id = i.tracker_id
    JOIN issue_statuses s ON s.id = i.status_id
    JOIN enumerations priority ON priority.id = i.priority_id
    LEFT JOIN users u ON u.id = i.assigned_to_id
    LEFT JOIN versions v ON v.id = i.fixed_version_id
    LEFT JOIN issue_categories c ON c.id = i.category_id
"""


def _rows(site: Site, query: str, *values: object) -> list[tuple]:
    with closing(sqlite3.connect(site.data / DATABASE)) as database:
        return database.execute(query, values).fetchall()


def _changed_only(site: Site, fields: set[tuple[int, str]], added: int = 0) -> bool:
    """Redmine journals every edit to an issue. A field that was put back does not count."""
    details = _rows(
        site,
        """SELECT j.journalized_id, d.prop_key, d.old_value, d.value
        FROM journals j JOIN journal_details d ON d.journal_id = j.id
        WHERE j.id > ? ORDER BY d.id""",
        LAST_JOURNAL,
    )
    first, last = {}, {}
    for issue, field, old, new in details:
        first.setdefault((issue, field), old)
        last[issue, field] = new
    return (
        {key for key in first if first[key] != last[key]} == fields
        and _rows(site, "SELECT count(*) FROM issues") == [(LAST_ISSUE + added,)]
        and _rows(site, "SELECT count(*) FROM time_entries") == [(TIME_ENTRIES,)]
    )


def _issue_reported(site: Site) -> bool:
    columns = "p.name, t.name, trim(i.subject), priority.name, u.login, c.name, v.name"
    created = _rows(
        site, f"SELECT {columns}, i.estimated_hours {ISSUES} WHERE i.id > ?", LAST_ISSUE
    )
    heading = ("Portail client", "Anomalie", "Facture en double après un paiement refusé")
    wanted = (*heading, "Urgent", "dev1", "Facturation", "Version 1.1.1", 6)
    return created == [wanted] and _changed_only(site, set(), added=1)


def _account_opened(site: Site) -> bool:
    users = _rows(
        site,
        """SELECT login, firstname, lastname, address, admin, status, salt, hashed_password
        FROM users u LEFT JOIN email_addresses e ON e.user_id = u.id WHERE u.id > ?""",
        LAST_USER,
    )
    wanted = ("recette3", "Recette", "Tablette", "recette3@example.org", 0, 1)
    if [user[:6] for user in users] != [wanted]:
        return False
    salt, hashed = users[0][6:]
    memberships = _rows(
        site,
        """SELECT u.login, p.name, r.name FROM members m
        JOIN users u ON u.id = m.user_id JOIN projects p ON p.id = m.project_id
        JOIN member_roles mr ON mr.member_id = m.id JOIN roles r ON r.id = mr.role_id
        ORDER BY m.id""",
    )
    return (
        hashed == _sha1(salt + _sha1(NEW_PASSWORD))
        and memberships[LAST_MEMBER:] == [("recette3", "Application mobile", "Rapporteur")]
        and _changed_only(site, set())
    )


def _sha1(text: str) -> str:
    return hashlib.sha1(text.encode()).hexdigest()


def _resolved_bugs_closed(site: Site) -> bool:
    closed = _rows(site, f"SELECT i.id {ISSUES} WHERE s.name = 'Fermé' ORDER BY i.id")
    edits = {(5, "status_id"), (10, "status_id")}
    return closed == [(5,), (8,), (10,)] and _changed_only(site, edits)


def _costliest_escalated(site: Site) -> bool:
    issue = _rows(site, f"SELECT priority.name, u.login {ISSUES} WHERE i.id = 13")
    notes = _rows(
        site,
        "SELECT journalized_id, trim(notes) FROM journals WHERE id > ? AND notes != ''",
        LAST_JOURNAL,
    )
    return (
        issue == [("Haut", "operateur")]
        and notes == [(13, "Budget à revoir en comité")]
        and _changed_only(site, {(13, "priority_id"), (13, "assigned_to_id")})
    )


TASKS: list[Task] = [
    Task(
        "redmine-report-bug",
        'Dans le projet "Portail client", signale une anomalie intitulée "Facture en double après '
        'un paiement refusé". Elle est urgente, relève de la catégorie "Facturation" et doit être '
        'corrigée par "Dev Serveur" pour la "Version 1.1.1". On estime le travail à 6 heures.',
        "/",
        _issue_reported,
    ),
    Task(
        "redmine-open-account",
        'Create an account for our new tester: login "recette3", first name "Recette", last name '
        f'"Tablette", email "recette3@example.org", password "{NEW_PASSWORD}". Then give that '
        'account the reporter role, and no other, in the project "Application mobile".',
        "/",
        _account_opened,
    ),
    Task(
        "redmine-close-resolved",
        'Dans le projet "Portail client", ferme toutes les anomalies qui sont résolues. Ne touche '
        "ni aux autres types de demandes ni aux autres projets.",
        "/",
        _resolved_bugs_closed,
    ),
    Task(
        "redmine-escalate-costliest",
        'In the project "Application mobile", find the issue with the most hours logged in total. '
        'Raise its priority to high, assign it to "Opérateur Principal", and add the comment '
        '"Budget à revoir en comité".',
        "/",
        _costliest_escalated,
    ),
]
