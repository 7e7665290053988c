"""Importing this fills the database: 12 customers and 250 servers."""

import os

from django.contrib.auth.models import Group, User

from fleet.models import PLANS, REGIONS, SIZES, Contact, Customer, Server

CUSTOMERS = [
    *["Alder Books", "Alder Books Europe", "Birch Dental", "Cedar Freight", "Elm Studio"],
    *["Fir Analytics", "Hazel Foods", "Larch Energy", "Maple Labs", "Maple Labs 2"],
    *["Rowan Travel", "Willow Health"],
]

User.objects.create_superuser("operator", "operator@example.com", os.environ["SITE_PASSWORD"])
for name in ["auditor", "deploy-bot", "deploy-bot2"]:
    User.objects.create_user(name, f"{name}@example.com")
for name in ["Support", "Support leads"]:
    Group.objects.create(name=name)

customers = [
    Customer.objects.create(name=name, email=f"office{n}@example.com", plan=PLANS[n % 3])
    for n, name in enumerate(CUSTOMERS)
]
for customer in customers:
    for n, role in enumerate(["Accounts", "Engineering"]):
        Contact.objects.create(customer=customer, role=role, phone=f"555-010{n}")
for n, number in enumerate([*range(100, 340), *range(1040, 1050)]):
    Server.objects.create(
        name=f"srv-{number}",
        customer=customers[n % len(customers)],
        size=SIZES[n % 7 % 4],
        region=REGIONS[n % 5 % 3],
        ip_address=f"192.0.2.{n + 1}",
        monitored=n % 9 != 0,
    )
