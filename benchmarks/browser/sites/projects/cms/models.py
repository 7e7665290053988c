from django.db import models
from wagtail.fields import RichTextField
from wagtail.models import Page


class Article(Page):
    subtitle = models.CharField(max_length=120, blank=True)
    event_date = models.DateField(blank=True, null=True)
    audience = models.CharField(
        max_length=20, blank=True, choices={name: name for name in ["Adults", "Families"]}
    )
    featured = models.BooleanField(default=False)
    body = RichTextField(blank=True)
    brochure = models.ForeignKey("wagtaildocs.Document", models.SET_NULL, blank=True, null=True)

    content_panels = [  # noqa: RUF012
        *Page.content_panels,
        *["subtitle", "event_date", "audience", "featured", "body", "brochure"],
    ]
