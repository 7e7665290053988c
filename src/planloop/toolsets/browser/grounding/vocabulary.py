"""The words that people use for controls, whatever the site.

Those that give a target its shape are also here in French, German and Spanish.
"""

from planloop.toolsets.browser.elements import TOGGLES
from planloop.toolsets.browser.grounding.words import stems_of


def _set(words: str) -> frozenset[str]:
    return frozenset(stem for word in words.split() for stem in stems_of(word))


#: Each starts a clause that says where the element is.
LINKING = _set(
    """for in of on at from to beside besides near under below above inside within with by after
    before belonging containing contains that which whose showing alongside beneath underneath
    into about
    de du des pour dans sur sous pres vers qui dont au aux
    fur zum zur zu im bei beim von vom unter neben auf mit
    del para en junto bajo que"""
)
#: Those of them after which comes what an element does, or what it is for.
FOR = _set("to that which for about de du des pour vers qui fur zum zur zu del para que")
#: Each is followed by the element's own name.
NAMING = _set("named called labelled labeled titled saying says reads reading marked")
FILLER = (
    LINKING
    | NAMING
    | _set(
        """the a an and or is it its this has have my your our s as instead
    le la les l d un une et der die das den dem ein eine einer eines und el los las una y"""
    )
)

#: Nouns that say what sort of thing an element is, or that are its name where nothing else is.
SORTS = _set(
    """item entry element control row card line page screen site section panel list form table grid
    result product record option choice filter label title name heading header word value action
    nav navigation navbar sidebar toolbar menu footer breadcrumb pagination pager column cell widget
    view thumbnail listing task category folder directory article chapter topic post day number
    suggestion shortcut module function method class package badge chip pill tile
    ligne liste tableau formulaire barre colonne zone case haut bas
    zeile spalte tabelle formular bereich abschnitt seite eintrag leiste
    fila lista tabla formulario seccion barra columna pagina"""
)
#: Words that describe an element, though the page need not say them.
LOOSE = SORTS | _set(
    """text area bar main primary default current visible big large small little only one red green
    blue grey gray orange black white yellow purple just newly same corner side top bottom left
    right upper lower handle middle center centre arrow empty please go goes take takes lead leads
    let lets you use used here there can enter type fill choose pick get be when so three speech"""
)
#: Nouns for one of a series, which an ordinal before them counts.
SERIES = _set("row item entry card line result product record listing post")
DIALOGS = _set("dialog dialogue modal popup overlay backdrop dialogo")

#: Words that a control's own name or icon must account for: its surroundings cannot.
VERBS = _set(
    """add create new delete remove destroy edit rename update change save submit send cancel close
    open clear reset search select deselect download upload import export copy move archive
    restore approve reject accept decline buy pay checkout order reply forward share like follow
    unfollow subscribe unsubscribe star unstar watch unwatch start stop restart pause play enable
    disable activate deactivate lock unlock merge publish print refresh undo redo signin signout
    signup login logout register expand collapse show hide sort apply discard revoke block ban
    invite transfer resize upgrade duplicate retweet report next previous back continue"""
)
#: A name with one of these means something else than the same name without it.
CHANGES_MEANING = VERBS | _set("all not no never without don dont first last second another other")

_PRESSED = {"button", "clickable", "link", "tab", "menuitem", "option", "treeitem"}
_ICONS = _PRESSED | {"img", "checkbox", "switch"}
_TYPED = {"textbox", "combobox", "slider", "file"}

#: For each word that names a role: the roles that it means, and those that pass for them.
ROLES: dict[str, tuple[set[str], set[str]]] = {
    word: roles
    for words, roles in {
        "button btn bouton schaltflache knopf boton": (
            {"button"},
            _ICONS | {"radio", "file", "combobox"},
        ),
        "link hyperlink anchor lien enlace": ({"link"}, _PRESSED),
        "tab onglet reiter pestana": ({"tab"}, _PRESSED | {"radio"}),
        "icon symbol glyph icone icono": (set(), _ICONS),
        "image picture photo logo avatar": ({"img"}, _PRESSED),
        "checkbox tickbox cocher kontrollkastchen casilla": ({"checkbox"}, {"switch", "clickable"}),
        "toggle switch": ({"switch", "checkbox"}, _PRESSED),
        "radio optionsfeld": ({"radio"}, set()),
        "field input champ feld eingabefeld textfeld campo": (_TYPED, set(TOGGLES)),
        "box": ({"textbox"}, _TYPED | {"checkbox", "clickable"}),
        "textbox textarea textfield searchbox editor": ({"textbox"}, {"combobox"}),
        "dropdown combobox picker selector listbox deroulant deroulante auswahlliste desplegable": (
            {"combobox"},
            {"textbox"},
        ),
        "slider": ({"slider"}, {"clickable"}),
        "menuitem": ({"menuitem"}, _PRESSED),
        "clickable": ({"clickable"}, _PRESSED),
    }.items()
    for word in words.split()
}

#: What people call the parts of a page, by role.
REGIONS = {
    "navigation": _set("nav navigation navbar menu bar"),
    "banner": _set("header top"),
    "contentinfo": _set("footer bottom"),
    "complementary": _set("sidebar side"),
    "dialog": DIALOGS,
    "search": _set("search"),
    "form": _set("form"),
    "table": _set("table list grid"),
    "list": _set("list"),
    "menu": _set("menu dropdown"),
    "listbox": _set("list dropdown suggestion option"),
    "frame": _set("frame iframe"),
    "toolbar": _set("toolbar"),
    "main": _set("main content"),
}

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
ORDINALS = {word: n for n, word in enumerate(_ORDINALS.split())} | {"last": -1, "final": -1}

# Words that may stand for each other; after the colon, the pictures that mean the same.
_MEANINGS = """
delete remove destroy erase discard trash trashcan bin: garbage times cross x × ✕ ✖ ✗ 🗑 ❌
delete remove: minus - −
close dismiss: x times cross xmark × ✕ ✖ ✗ ❌
edit modify change: pencil pen ✎ ✏ 🖉 🖊 📝
remove clear empty
add create new make compose: plus + ➕ ＋
increase increment: plus + ➕
decrease decrement: minus - − ➖
search find: magnifier magnifying glass lens loupe 🔍 🔎
setting preference configuration configure: gear cog wrench ⚙
menu: hamburger burger bars ☰ ≡
more: kebab ellipsis dots overflow ... ⋮ ⋯
favorite favourite star important bookmark: ★ ☆ ⭐
like favorite favourite: heart ♥ ♡ ❤ 👍
cart basket bag: trolley 🛒
signin login logon signon
signout logout logoff signoff
signup register registration
next: forward right › » → > ❯
previous prev: back left ‹ « ← < ❮
back: left ← ‹
refresh reload: sync ↻ ⟳ 🔄
download: ⬇ ⤓ 📥
upload attach: paperclip ⬆ 📎
copy duplicate: clipboard clone 📋
notification: bell 🔔
profile account: user person avatar 👤
home homepage: house logo brand 🏠
help: question ? ❓
info information: ℹ
email mail: envelope ✉ 📧
complete done finish: check checkmark tick ✓ ✔ ✅
repository repo
select check toggle tick
confirm confirmation verify repeat retype again
description comment body message content
search query keyword
buy purchase
image picture photo
username login
surname lastname
confirm yes
comment: bubble chat 💬
suggestion autocomplete
save submit
back return
1 first
2 second
3 third
notify notified notification
old current existing
theme darkmode
yes ok
quantity qty
phone telephone tel mobile
postcode zip zipcode postal
doc documentation
expand: chevron caret ▸ ▶ ▼
print: printer 🖨
save update apply: floppy disk 💾
lock: padlock 🔒
calendar datepicker: 📅
play: ▶ ►
pause: ⏸
send: plane ➤
filter: funnel
share: 🔗
"""


def _meanings() -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    synonyms: dict[str, set[str]] = {}
    pictures: dict[str, set[str]] = {}
    for line in _MEANINGS.strip().splitlines():
        said, _, drawn = line.partition(":")
        words = _set(said)
        shown = {next(iter(stems_of(one)), one) for one in drawn.split()}
        for word in words:
            synonyms.setdefault(word, set()).update(words)
        for word in words | shown:
            pictures.setdefault(word, set()).update(words | shown)
    return synonyms, pictures


#: What a word may stand for in a name, and in an icon.
SYNONYMS, PICTURES = _meanings()
