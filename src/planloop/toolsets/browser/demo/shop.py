"""What the shop sells, and its HTML. Some names are alike on purpose."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Product:
    name: str
    price: float
    about: str
    stock: int

    @property
    def slug(self) -> str:
        return self.name.lower().replace(" ", "-")


PRODUCTS = {
    product.slug: product
    for product in (
        Product("Wireless Mouse Pad", 19.0, "Charges a mouse while it is in use.", 31),
        Product("Wireless Mouse", 24.5, "Runs for a year on one battery.", 12),
        Product("Wired Mouse", 11.0, "Three buttons and a two-metre cable.", 48),
        Product("Wireless Keyboard", 49.0, "Pairs with three computers.", 7),
        Product("Mechanical Keyboard", 89.0, "Tactile switches in an aluminium case.", 4),
        Product("Desk Lamp", 34.0, "Dimmable, with a warm and a cool setting.", 19),
        Product("Laptop Stand", 29.0, "Folds flat, and holds up to 8 kg.", 23),
        Product("USB Hub", 22.0, "Four ports and a card reader.", 40),
        Product("Webcam", 59.0, "1080p, with a shutter.", 9),
        Product("Headset", 72.0, "Closed cups and a boom microphone.", 15),
    )
}


_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; margin: 0; color: #1d2433; background: #f6f7f9 }
header { display: flex; gap: 2em; align-items: center; padding: 1em 2em; background: #fff }
header form { flex: 1 } main { max-width: 60em; margin: 2em auto; padding: 0 1em }
a { color: #2451b7 } input, select, button { font: inherit; padding: .35em .7em }
button { background: #2451b7; color: #fff; border: 0; border-radius: 6px; cursor: pointer }
#results { display: grid; grid-template-columns: repeat(auto-fill, minmax(15em, 1fr)); gap: 1em }
article { background: #fff; padding: 0 1.2em 1.2em; border-radius: 10px } h2 { font-size: 1.1em }
td, th { padding: .4em 1.5em .4em 0; text-align: left } label { display: block; margin: .8em 0 }
"""
_SCRIPT = """
for (const box of document.querySelectorAll("[data-load]")) {
  fetch(box.dataset.load).then((reply) => reply.text()).then((html) => (box.innerHTML = html));
}
async function add(slug) {
  const quantity = document.querySelector("#quantity")?.value ?? 1;
  const body = new URLSearchParams({ slug, quantity });
  const reply = await fetch("/add", { method: "POST", body });
  const { count, message } = await reply.json();
  document.querySelector("#count").textContent = count;
  document.querySelector("#notice").textContent = message;
}
"""
HOME = "<h1>Everything for a desk</h1><p>Search for a product to see it.</p>"
CHECKOUT = """<h1>Checkout</h1><form method="post" action="/order">
<label>Name <input name="name" required></label>
<label>Address <input name="address" required></label>
<label>Delivery <select name="delivery">
<option>Standard</option><option>Express</option></select></label>
<button>Place order</button></form>"""


def page(title: str, body: str, cart: Mapping[str, int]) -> str:
    return f"""<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>
<link rel="icon" href="data:,"><style>{_STYLE}</style>
<header><a href="/"><b>Demo shop</b></a>
<form action="/search"><input name="q" aria-label="Search"> <button>Search</button></form>
<a href="/cart">Cart (<span id="count">{sum(cart.values())}</span>)</a></header>
<main><p id="notice" role="status"></p>{body}</main><script>{_SCRIPT}</script></html>"""


def late(address: str, name: str) -> str:
    return f'<div id="{name}" data-load="{escape(address)}">Loading…</div>'


def results(products: Iterable[Product]) -> str:
    cards = [
        f'<article><h2><a href="/product/{one.slug}">{one.name}</a></h2><p>${one.price:.2f}</p>'
        f"{_add_button(one)}</article>"
        for one in products
    ]
    return "".join(cards) or "<p>No product matches.</p>"


def product(one: Product) -> str:
    return (
        f"<h1>{one.name}</h1><p>{one.about}</p><p>${one.price:.2f}</p>"
        f"{late(f'/stock/{one.slug}', 'stock')}<label>Quantity "
        f'<input id="quantity" type="number" min="1" value="1"></label>{_add_button(one)}'
    )


def _add_button(one: Product) -> str:
    return f"<button onclick=\"add('{one.slug}')\">Add to cart</button>"


def cart(items: Mapping[str, int]) -> str:
    if not items:
        return "<h1>Your cart</h1><p>Your cart is empty.</p>"
    rows = "".join(
        f"<tr><td>{PRODUCTS[slug].name}<td>{count}<td>${PRODUCTS[slug].price * count:.2f}<td>"
        f'<form method="post" action="/remove">'
        f'<button name="slug" value="{slug}">Remove</button></form>'
        for slug, count in items.items()
    )
    total = sum(PRODUCTS[slug].price * count for slug, count in items.items())
    return (
        f"<h1>Your cart</h1><table><tr><th>Product<th>Quantity<th>Price<th></tr>{rows}</table>"
        f'<p>Total: ${total:.2f}</p><a href="/checkout">Checkout</a>'
    )
