import common_settings
import oscar
from common_settings import *  # noqa: F403
from oscar.defaults import *  # noqa: F403

INSTALLED_APPS = [*dict.fromkeys([*oscar.INSTALLED_APPS, "sorl.thumbnail"])]
MIDDLEWARE = [*common_settings.MIDDLEWARE, "oscar.apps.basket.middleware.BasketMiddleware"]
common_settings.CONTEXT_PROCESSORS += [
    "oscar.apps.search.context_processors.search_form",
    "oscar.apps.checkout.context_processors.checkout",
    "oscar.apps.communication.notifications.context_processors.notifications",
    "oscar.core.context_processors.metadata",
]
AUTHENTICATION_BACKENDS = ["oscar.apps.customer.auth_backends.EmailBackend"]
HAYSTACK_CONNECTIONS = {
    "default": {"ENGINE": "haystack.backends.whoosh_backend.WhooshEngine", "PATH": "index"}
}
ROOT_URLCONF = "shop.urls"
SITE_ID = 1
MEDIA_ROOT = "media"
MEDIA_URL = "/media/"
