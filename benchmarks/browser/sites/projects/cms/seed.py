"""Importing this fills a museum's site: pages, users, groups, redirects and documents."""

import os

from django.contrib.auth.models import Group, User
from django.core.files.base import ContentFile
from django.utils.text import slugify
from wagtail.contrib.redirects.models import Redirect
from wagtail.documents.models import Document
from wagtail.models import Collection, Page, Site

from cms.models import Article

SECTIONS = {
    "Events": [
        *["Summer Fair", "Summer Fair 2024", "Winter Lecture", "Winter Lectures"],
        *["Boat Tour", "Boat Tour for Schools", "Members' Evening"],
    ],
    "News": ["New Wing Opens", "Roof Repairs"],
    "Visit": ["Opening Hours", "Tickets"],
    "About": [],
    "About the Trust": [],
}
DRAFTS = {"Winter Lectures", "Members' Evening", "About the Trust"}
USERS = {
    "editor1": "Editors",
    "editor10": "Editors",
    "frontdesk": "Volunteers",
    "press": "Moderators",
    "press-archive": "Volunteers",
}
REDIRECTS = {"/fair": "Summer Fair", "/fair-2024": "Summer Fair 2024", "/hours": "Opening Hours"}
DOCUMENTS = ["Annual Report 2023", "Annual Report 2024", "Floor Plan", "Price List", "Site Plan"]

operator = User.objects.create_superuser(
    "operator", "operator@example.com", os.environ["SITE_PASSWORD"]
)
for name in ["Volunteers", "Volunteer leads"]:
    Group.objects.create(name=name)
for name, group in USERS.items():
    user = User.objects.create_user(name, f"{name}@example.com", is_active=name != "press-archive")
    user.groups.add(Group.objects.get(name=group))


def add_page(parent: Page, title: str) -> Page:
    page = parent.add_child(instance=Article(title=title, live=False, owner=operator))
    revision = page.save_revision(user=operator, log_action=True)
    if title not in DRAFTS:
        revision.publish(user=operator)
    return Page.objects.get(pk=page.pk)


home = add_page(Page.get_first_root_node(), "Harbour Museum")
Site.objects.update(root_page=home, site_name="Harbour Museum")
for title, children in SECTIONS.items():
    section = add_page(home, title)
    for child in children:
        add_page(section, child)

for path, title in REDIRECTS.items():
    Redirect.add_redirect(path, Page.objects.get(title=title))
Redirect.add_redirect("/shop", "/visit/tickets/", is_permanent=False)

for name in ["Reports", "Maps"]:
    Collection.get_first_root_node().add_child(name=name)
for title in DOCUMENTS:
    Document.objects.create(title=title, file=ContentFile(title, f"{slugify(title)}.txt"))
