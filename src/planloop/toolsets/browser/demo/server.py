"""The shop's server. Each browser context has its own cart, by a cookie."""

import asyncio
import secrets
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from html import escape
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from planloop.toolsets.browser.demo import shop
from planloop.toolsets.browser.demo.shop import PRODUCTS, Product

#: Results and stock come late, as on real shops.
_DELAY = 0.3


@dataclass
class _Customer:
    cart: Counter[str] = field(default_factory=Counter)
    ordered: Counter[str] = field(default_factory=Counter)


class Shop:
    def __init__(self) -> None:
        self._customers: defaultdict[str, _Customer] = defaultdict(_Customer)
        app = web.Application(middlewares=[_with_cookie])
        for path, handler in {
            "/": self._home,
            "/search": self._search,
            "/results": self._results,
            "/product/{slug}": self._product,
            "/stock/{slug}": self._stock,
            "/cart": self._cart,
            "/checkout": self._checkout,
            "/api/state": self._state,
        }.items():
            app.router.add_get(path, handler)
        for path, handler in {
            "/add": self._add,
            "/remove": self._remove,
            "/order": self._order,
        }.items():
            app.router.add_post(path, handler)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)

    async def start(self) -> str:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{self._runner.addresses[0][1]}/"

    async def stop(self) -> None:
        await self._runner.cleanup()

    def _customer(self, request: web.Request) -> _Customer:
        return self._customers[request.cookies.get("customer", "")]

    def _page(self, request: web.Request, title: str, body: str) -> web.Response:
        return _html(shop.page(title, body, self._customer(request).cart))

    async def _home(self, request: web.Request) -> web.Response:
        return self._page(request, "Demo shop", shop.HOME)

    async def _search(self, request: web.Request) -> web.Response:
        address = f"/results?{urlencode({'q': request.query.get('q', '')})}"
        return self._page(request, "Results", f"<h1>Results</h1>{shop.late(address, 'results')}")

    async def _results(self, request: web.Request) -> web.Response:
        await asyncio.sleep(_DELAY)
        words = [word.removesuffix("s") for word in request.query.get("q", "").lower().split()]
        words = [word for word in words if len(word) > 2] or [""]
        found = (one for one in PRODUCTS.values() if any(word in one.slug for word in words))
        return _html(shop.results(found))

    async def _product(self, request: web.Request) -> web.Response:
        one = _known(request.match_info["slug"])
        return self._page(request, one.name, shop.product(one))

    async def _stock(self, request: web.Request) -> web.Response:
        await asyncio.sleep(_DELAY)
        return _html(f"In stock: {_known(request.match_info['slug']).stock}")

    async def _cart(self, request: web.Request) -> web.Response:
        return self._page(request, "Your cart", shop.cart(self._customer(request).cart))

    async def _checkout(self, request: web.Request) -> web.Response:
        if not self._customer(request).cart:
            raise web.HTTPSeeOther("/cart")
        return self._page(request, "Checkout", shop.CHECKOUT)

    async def _add(self, request: web.Request) -> web.Response:
        form, cart = await request.post(), self._customer(request).cart
        one, quantity = _known(str(form.get("slug"))), str(form.get("quantity"))
        message = f"Choose a quantity from 1 to {one.stock}."
        if quantity in map(str, range(1, one.stock + 1)):
            cart[one.slug] += int(quantity)
            message = f"Added {quantity} × {one.name} to the cart."
        return web.json_response({"count": cart.total(), "message": message})

    async def _remove(self, request: web.Request) -> web.Response:
        self._customer(request).cart.pop(str((await request.post()).get("slug")), None)
        raise web.HTTPSeeOther("/cart")

    async def _order(self, request: web.Request) -> web.Response:
        customer, name = self._customer(request), str((await request.post()).get("name", ""))
        customer.ordered += customer.cart
        customer.cart.clear()
        return self._page(request, "Thank you", f"<h1>Order placed</h1>Thank you, {escape(name)}.")

    async def _state(self, request: web.Request) -> web.Response:
        held = vars(self._customer(request))
        return web.json_response(
            {key: {PRODUCTS[slug].name: n for slug, n in held[key].items()} for key in held}
        )


@web.middleware
async def _with_cookie(request: web.Request, handler: Handler) -> web.StreamResponse:
    response = await handler(request)
    if "customer" not in request.cookies:
        response.set_cookie("customer", secrets.token_hex(8))
    return response


def _known(slug: str) -> Product:
    if slug not in PRODUCTS:
        raise web.HTTPNotFound(text="No such product.")
    return PRODUCTS[slug]


def _html(text: str) -> web.Response:
    return web.Response(text=text, content_type="text/html", headers={"Cache-Control": "no-store"})
