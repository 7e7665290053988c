"""DokuWiki in German, unpacked from Debian's package and served by PHP.

Needs: apt-get install --no-install-recommends php-cli php-xml php-mbstring php-gd php-geshi
php-phpseclib libphp-simplepie libjs-jquery libjs-jquery-cookie libjs-jquery-ui
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sites.serving import PASSWORD, Site, cached, free_port, save_login, scratch, serving

# Debian 12's release, in whichever revision the archive holds.
PACKAGE = "dokuwiki=0.0.20220731.a-*"
SEED_SCRIPT = Path(__file__).parent / "projects/dokuwiki_seed.php"
USERNAME = "operator"
# Debian's build reads /etc/dokuwiki unless this constant is already defined.
PREPEND = "<?php define('DOKU_MAIN_CONF', __DIR__ . '/conf/');\n"
SETTINGS = """<?php
$conf['title'] = 'Teekontor Handbuch';
$conf['lang'] = 'de';
$conf['license'] = 'cc-by-sa';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['subscribers'] = 1;
$conf['dnslookups'] = 0;
$conf['recent_days'] = 3650;
"""
# Saving the configuration page rewrites local.php, but not this file.
PROTECTED_SETTINGS = "<?php $conf['savedir'] = dirname(__DIR__) . '/data';\n"
# Both of these plugins contact dokuwiki.org.
PLUGINS = "<?php $plugins['extension'] = $plugins['popularity'] = 0;\n"
# Login: full name, groups.
USERS = {
    USERNAME: ("Systembetrieb", "admin,user"),
    "buchhaltung": ("Buchhaltung", "user,buero"),
    "einkauf": ("Einkauf Tee", "user,einkauf"),
    "einkauf2": ("Einkauf Verpackung", "user,einkauf"),
    "lagerleitung": ("Lagerleitung", "user,lager"),
    "packstation": ("Packstation Halle 1", "user,versand"),
    "packstation2": ("Packstation Halle 2", "user,versand,saison"),
    "praktikant": ("Praktikum Büro", "user,buero"),
    "praktikant2": ("Praktikum Lager", "user,lager,saison"),
    "aushilfe": ("Aushilfe Winter", "user,saison"),
    "saisonplanung": ("Saisonplanung", "user,buero"),
}
# Page or namespace, user or group, permission level.
RULES = [
    ("*", "@ALL", 1),
    ("*", "@user", 2),
    ("einkauf:*", "@einkauf", 16),
    ("einkauf:*", "@saison", 0),
    ("einkauf:preisliste", "buchhaltung", 2),
    ("lager:*", "@lager", 8),
    ("versand:*", "@versand", 4),
    ("versand:*", "@lager", 1),
]
START = """====== Teekontor Handbuch ======
Hier stehen die Abläufe für Lager, Einkauf und Versand.

===== Lager =====
  * [[lager:wareneingang|Wareneingang]]
  * [[lager:warenausgang|Warenausgang]]
  * [[lager:regalplan|Regalplan]]
  * [[inventur|Inventur]]

===== Einkauf =====
  * [[einkauf:lieferanten|Lieferanten]]
  * [[einkauf:preisliste|Preisliste]]
  * [[einkauf:preisliste_2021|Preisliste 2021]]

===== Versand =====
  * [[versand:verpackung|Verpackung]]
  * [[versand:retouren|Retouren]]
  * [[versand:zoll|Zollpapiere für Übersee]]
"""
RECEIVING = """====== Wareneingang ======
Jede Lieferung wird noch am selben Tag erfasst.

===== Annahme =====
Kisten zählen und mit der Liste der [[einkauf:lieferanten|Lieferanten]] abgleichen.

===== Prüfung =====
Die Feuchte darf höchstens 7 Prozent betragen.

===== Prüfung bei Bioware =====
Das Zertifikat muss der Lieferung beiliegen.

===== Einlagerung =====
Den Platz nennt der [[regalplan|Regalplan]]. Beschädigtes geht zu den [[versand:retouren|Retouren]].
"""
SHELVES = """====== Regalplan ======
^ Regal ^ Sorte ^ Kisten ^ Herkunft ^
| A1 | Assam | 42 | [[einkauf:nordhang|Lieferant]] |
| A12 | Assam Bio | 17 | [[einkauf:nordhang_bio|Lieferant]] |
| B2 | Sencha | 65 | [[einkauf:nebeltal|Lieferant]] |
| B21 | Rooibos | 8 | [[einkauf:rotbusch|Lieferant]] |
| C3 | Restposten | 3 | |
"""
# Page: name, lead time in days.
SUPPLIERS = {
    "einkauf:nordhang": ("Nordhang", 21),
    "einkauf:nordhang_bio": ("Nordhang Bio", 45),
    "einkauf:nebeltal": ("Nebeltal", 38),
    "einkauf:rotbusch": ("Rotbusch", 9),
}
SUPPLIER_LIST = "====== Lieferanten ======\nDie Lieferzeit steht auf der jeweiligen Seite.\n\n"
SUPPLIER_LIST += "".join(f"  * [[{page}|{name}]]\n" for page, (name, _) in SUPPLIERS.items())
# Editor, page, summary, text.
EDITS = [
    *(
        ("einkauf", page, "Stammdaten", f"====== {name} ======\nLieferzeit: {days} Tage\n")
        for page, (name, days) in SUPPLIERS.items()
    ),
    ("einkauf", "einkauf:lieferanten", "Übersicht", SUPPLIER_LIST),
    ("buchhaltung", "einkauf:preisliste_2021", "Archiv", "Assam kostete 14 Euro je Kilo.\n"),
    ("buchhaltung", "einkauf:preisliste", "Neue Preise", "Assam kostet 17 Euro je Kilo.\n"),
    ("einkauf2", "versand:verpackung", "Kartongrößen", "Dosen reisen im Karton Größe M.\n"),
    ("packstation", "versand:retouren", "Frist ergänzt", "Retouren gehen binnen 14 Tagen ein.\n"),
    ("lagerleitung", "lager:regalplan", "Regale erfasst", SHELVES),
    ("packstation2", "lager:warenausgang", "Abholzeit", "Jede Lieferung geht um 15 Uhr ab.\n"),
    ("lagerleitung", "lager:wareneingang", "Erster Entwurf", "Lieferung zählen.\n"),
    ("praktikant2", "lager:wareneingang", "Abschnitte ergänzt", RECEIVING.replace("7", "9")),
    ("einkauf", "lager:wareneingang", "Grenzwert gesenkt", RECEIVING.replace("7", "8")),
    ("lagerleitung", "lager:wareneingang", "Grenzwert korrigiert", RECEIVING),
    (USERNAME, "start", "Seiten verlinkt", START),
]
IMAGES = ["lager:halle1.png", "lager:halle12.png", "lager:regalplan.png", "versand:etikett.png"]


@contextmanager
def dokuwiki() -> Iterator[Site]:
    """A tea merchant's handbook, with users and access rules. The user is an administrator.

    `data` holds DokuWiki's `conf` and `data` folders.
    """
    seeded = cached("dokuwiki-data", _seed, Path(__file__), SEED_SCRIPT)
    with scratch(copy_of=seeded) as folder:
        port = free_port()
        command = [*_php(folder), "-S", f"127.0.0.1:{port}", "-t", _root()]
        with serving(command, port) as url:
            # "r" asks to be remembered, which makes the login outlast its session.
            account = {"do": "login", "id": "start", "u": USERNAME, "p": PASSWORD, "r": "1"}
            login = save_login(f"{url}/doku.php?do=login", account, folder / "login.json")
            _drop_session(login)
            yield Site(url, USERNAME, PASSWORD, login, folder)


def _drop_session(login: Path) -> None:
    """A shared session would show each browser context the pages that the others visited."""
    state = json.loads(login.read_text())
    state["cookies"] = [cookie for cookie in state["cookies"] if cookie["name"] != "DokuWiki"]
    login.write_text(json.dumps(state))


def _php(folder: Path) -> list[str]:
    settings = {
        "auto_prepend_file": folder / "prepend.php",
        "session.save_path": folder / "sessions",
        "sendmail_path": "true",  # accepts each notification, and sends nothing
        # Users, rules and settings are PHP files, which must be read anew after each change.
        "opcache.enable": 0,
    }
    return ["php", *(f"-d{name}={value}" for name, value in settings.items())]


def _unpacked() -> Path:
    return cached("dokuwiki", _unpack)


def _root() -> Path:
    return _unpacked() / "usr/share/dokuwiki"


def _unpack(folder: Path) -> None:
    """Installing the package would bring a web server too."""
    folder.mkdir()
    with scratch() as downloads:
        _run("apt-get", "download", PACKAGE, cwd=downloads)
        _run("dpkg", "-x", *downloads.glob("*.deb"), folder)
    # These links point to where an installed package would be.
    for name in ["plugins", "tpl"]:
        link = folder / "usr/share/dokuwiki/lib" / name
        link.unlink()
        (folder / "var/lib/dokuwiki/lib" / name).rename(link)


def _run(*command: str | Path, **options) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command[:2]} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")


def _seed(folder: Path) -> None:
    dangling = shutil.ignore_patterns("*.auth.php")
    shutil.copytree(_unpacked() / "etc/dokuwiki", folder / "conf", ignore=dangling)
    shutil.copytree(_unpacked() / "var/lib/dokuwiki/data", folder / "data")
    (folder / "sessions").mkdir()
    files = {
        "prepend.php": PREPEND,
        "conf/local.php": SETTINGS,
        "conf/local.protected.php": PROTECTED_SETTINGS,
        "conf/plugins.protected.php": PLUGINS,
        "conf/users.auth.php": "",
        "conf/acl.auth.php": "".join(f"{scope}\t{who}\t{level}\n" for scope, who, level in RULES),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    content = json.dumps({"password": PASSWORD, "users": USERS, "edits": EDITS, "images": IMAGES})
    _run(*_php(folder), SEED_SCRIPT, _root(), input=content)
    # What was rendered from the command line links to no real address.
    shutil.rmtree(folder / "data/cache")
    (folder / "data/cache").mkdir()
