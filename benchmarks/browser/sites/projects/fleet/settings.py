import common_settings
from common_settings import *  # noqa: F403

INSTALLED_APPS = [*common_settings.INSTALLED_APPS, "fleet"]
ROOT_URLCONF = "fleet.urls"
