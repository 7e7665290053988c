"""Third-party sites on loopback. Each is installed and seeded once, and starts from a copy."""

from sites.django_sites import django_admin, oscar, wagtail
from sites.gitea_site import Gitea, gitea
from sites.mediawiki_site import mediawiki
from sites.python_docs_site import python_docs
from sites.serving import Site, installed_chromium
from sites.trac_site import trac

__all__ = [
    "Gitea",
    "Site",
    "django_admin",
    "gitea",
    "installed_chromium",
    "mediawiki",
    "oscar",
    "python_docs",
    "trac",
    "wagtail",
]
