"""Tasks on the German DokuWiki, graded on its page, user, rule and settings files."""

import re

from sites.dokuwiki_site import EDITS, RULES, SETTINGS, SUPPLIERS, USERS
from sites.serving import Site

from tasks import Task

SEEDED_PAGES = {page: text.strip() for _, page, _, text in EDITS}
SEEDED_USERS = {
    login: (name, f"{login}@teekontor.example", set(groups.split(",")))
    for login, (name, groups) in USERS.items()
}
SHIPPED_NAMESPACES = ("wiki:", "playground:")
WARNING = "Bitte frühzeitig bestellen."


def _records(site: Site, path: str) -> list[str]:
    lines = (site.data / path).read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def _users(site: Site) -> dict[str, tuple[str, str, set[str]]]:
    rows = (line.split(":") for line in _records(site, "conf/users.auth.php"))
    return {login: (name, mail, set(groups.split(","))) for login, _, name, mail, groups in rows}


def _rules(site: Site) -> set[tuple[str, str, int]]:
    rows = (line.split() for line in _records(site, "conf/acl.auth.php"))
    return {(scope, who, int(level)) for scope, who, level in rows}


def _pages(site: Site) -> dict[str, str]:
    folder = site.data / "data/pages"
    pages = {
        ":".join(file.relative_to(folder).with_suffix("").parts): file.read_text("utf-8").strip()
        for file in folder.rglob("*.txt")
    }
    return {page: text for page, text in pages.items() if not page.startswith(SHIPPED_NAMESPACES)}


def _last_summary(site: Site, page: str) -> str:
    return _records(site, f"data/meta/{page.replace(':', '/')}.changes")[-1].split("\t")[5]


def _settings(php: str) -> dict[str, str]:
    found = re.findall(r"\$conf(\S+) = (.*);", php)
    # Every save also writes an empty list for the LDAP plugin.
    return {name: value.strip("'") for name, value in found if value != "array()"}


def _user_added(site: Site) -> bool:
    new = {"zollbuero": ("Zollabwicklung", "zoll@teekontor.example", {"user", "versand"})}
    rule = ("lager:*", "@versand", 1)
    return _users(site) == SEEDED_USERS | new and _rules(site) == {*RULES, rule}


def _configured(site: Site) -> bool:
    changes = "$conf['title'] = 'Teekontor Intranet';\n$conf['license'] = 'cc-zero';\n"
    changes += "$conf['youarehere'] = 1;\n$conf['disableactions'] = 'register';\n"
    saved = (site.data / "conf/local.php").read_text(encoding="utf-8")
    return _settings(saved) == _settings(SETTINGS + changes)


def _slow_suppliers_marked(site: Site) -> bool:
    slow = [page for page, (_, days) in SUPPLIERS.items() if days > 30]
    expected = SEEDED_PAGES | {page: f"{SEEDED_PAGES[page]}\n{WARNING}" for page in slow}
    words = {page: text.split() for page, text in _pages(site).items()}
    return words == {page: text.split() for page, text in expected.items()} and all(
        _last_summary(site, page) == "Lange Lieferzeit" for page in slow
    )


def _season_closed(site: Site) -> bool:
    users = {login: user for login, user in SEEDED_USERS.items() if "saison" not in user[2]}
    rules = {rule for rule in RULES if rule[1] != "@saison"}
    return _users(site) == users and _rules(site) == rules


TASKS: list[Task] = [
    Task(
        "dokuwiki-add-user",
        'Lege den Benutzer "zollbuero" an, mit dem vollen Namen "Zollabwicklung", der Adresse '
        'zoll@teekontor.example, dem Passwort "Kiste-4821-Tee" und den Gruppen user und versand. '
        'Gib danach der Gruppe "versand" eine eigene Regel, die ihr im Namensraum "lager" nur das '
        "Lesen erlaubt.",
        "/doku.php?id=start",
        _user_added,
    ),
    Task(
        "dokuwiki-configure",
        'Rename the wiki to "Teekontor Intranet", put its content under the licence "CC0 1.0 '
        'Universal", turn on the hierarchical breadcrumbs, and stop visitors from registering '
        "their own accounts. Leave the other settings as they are.",
        "/doku.php?id=start",
        _configured,
    ),
    Task(
        "dokuwiki-mark-slow-suppliers",
        "Ergänze auf der Seite jedes Lieferanten, dessen Lieferzeit mehr als 30 Tage beträgt, am "
        f'Ende die Zeile "{WARNING}" und gib als Zusammenfassung der Änderung "Lange Lieferzeit" '
        "an. Der übrige Text bleibt, wie er ist.",
        "/doku.php?id=start",
        _slow_suppliers_marked,
    ),
    Task(
        "dokuwiki-close-season",
        'The season is over. Delete every user who is in the group "saison", and remove every '
        "access rule for that group.",
        "/doku.php?id=start",
        _season_closed,
    ),
]
