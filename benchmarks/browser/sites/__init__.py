"""Third-party sites on loopback. Each is installed and seeded once, and starts from a copy."""

from sites.calibre_web_site import calibre_web
from sites.django_sites import django_admin, oscar, wagtail
from sites.dokuwiki_site import dokuwiki
from sites.gitea_site import Gitea, gitea
from sites.mediawiki_site import mediawiki
from sites.python_docs_site import python_docs
from sites.redmine_site import redmine
from sites.roundup_site import roundup
from sites.serving import Site, installed_chromium
from sites.trac_site import trac
from sites.wordpress_site import wordpress

__all__ = [
    "Gitea",
    "Site",
    "calibre_web",
    "django_admin",
    "dokuwiki",
    "gitea",
    "installed_chromium",
    "mediawiki",
    "oscar",
    "python_docs",
    "redmine",
    "roundup",
    "trac",
    "wagtail",
    "wordpress",
]
