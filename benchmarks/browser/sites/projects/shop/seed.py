"""Importing this fills the shop: products, and one user's basket, addresses and orders."""

import os
from decimal import Decimal
from pathlib import Path

from django.contrib.auth.models import User
from django.core.management import call_command
from oscar.apps.address.models import Country, UserAddress
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.apps.partner.strategy import Default
from oscar.test.factories import create_order, create_product

CATALOGUE = {
    "Electronics > Accessories": [
        *["Wireless Mouse", "Wireless Mouse Pro", "Wired Mouse", "Mechanical Keyboard"],
        *["USB-C Cable 1m", "USB-C Cable 2m", "Laptop Stand", "Webcam Cover"],
    ],
    "Electronics > Audio": ["Headphones H100", "Headphones H1000", "Bookshelf Speakers"],
    "Books": ["Bread at Home", "Bread at Home, Volume 2", "A Field Guide to Moss", "Night Trains"],
    "Kitchen": ["Electric Kettle", "Stovetop Kettle", "Coffee Grinder", "Blue Mug", "Red Mug"],
    "Office": ["Desk Lamp", "Floor Lamp", "Notebook A4", "Notebook A5", "Stapler"],
}
SOLD_OUT = {"Webcam Cover", "Stovetop Kettle"}

Path("media").mkdir()
user = User.objects.create_superuser(
    "operator", "operator@example.com", os.environ["SITE_PASSWORD"]
)
for name in ["buyer1", "buyer10"]:
    User.objects.create_user(name, f"{name}@example.com")

products = {}
for breadcrumbs, titles in CATALOGUE.items():
    category = create_from_breadcrumbs(breadcrumbs)
    for title in titles:
        products[title] = create_product(
            upc=f"{5000 + len(products)}",
            title=title,
            product_class="Goods",
            partner_name="Warehouse",
            partner_sku=f"SKU-{len(products)}",
            price=Decimal("4.99") + 3 * len(products),
            num_in_stock=0 if title in SOLD_OUT else 40,
        )
        products[title].categories.add(category)

countries = [
    Country.objects.create(
        iso_3166_1_a2=code, name=name, printable_name=name, is_shipping_country=True
    )
    for code, name in [("GB", "United Kingdom"), ("IE", "Ireland")]
]
for street, town in [("12 Mill Lane", "Leeds"), ("7 Harbour Road", "Bristol")]:
    place = {"line1": street, "line4": town, "postcode": "AB1 2CD", "country": countries[0]}
    UserAddress.objects.create(user=user, first_name="Goods", last_name="Inward", **place)


def basket_of(*titles: str) -> Basket:
    basket = Basket.objects.create(owner=user)
    basket.strategy = Default()
    for title in titles:
        basket.add_product(products[title])
    return basket


for number, title in [("10010", "Stapler"), ("100104", "Red Mug"), ("100105", "Night Trains")]:
    create_order(number=number, basket=basket_of(title), user=user)
basket_of("Wireless Mouse", "Wireless Mouse Pro", "Desk Lamp")
user.wishlists.create(name="Birthday").add(products["Coffee Grinder"])
call_command("rebuild_index", interactive=False, verbosity=0)
