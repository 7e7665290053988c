import common_settings
from common_settings import *  # noqa: F403

WAGTAIL_APPS = ["contrib.redirects", "sites", "users", "documents", "images", "search", "admin"]
INSTALLED_APPS = [
    *[f"wagtail.{name}" for name in WAGTAIL_APPS],
    *["wagtail", "taggit", "cms"],
    *common_settings.INSTALLED_APPS,
]
ROOT_URLCONF = "cms.urls"
MEDIA_ROOT = "media"
WAGTAIL_SITE_NAME = "Harbour Museum"
WAGTAILADMIN_BASE_URL = "http://127.0.0.1"
# By default the admin asks other hosts for avatars and for news of releases.
WAGTAIL_GRAVATAR_PROVIDER_URL = None
WAGTAIL_ENABLE_UPDATE_CHECK = False
