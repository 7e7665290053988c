# ruff: noqa: RUF012
"""Wagtail's pages have migrations, so a kind of page must have one too."""

import django.db.models.deletion
import wagtail.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("wagtailcore", "0094_alter_page_locale"),
        ("wagtaildocs", "0014_alter_document_file_size"),
    ]

    operations = [
        migrations.CreateModel(
            name="Article",
            fields=[
                (
                    "page_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="wagtailcore.page",
                    ),
                ),
                ("subtitle", models.CharField(blank=True, max_length=120)),
                ("event_date", models.DateField(blank=True, null=True)),
                (
                    "audience",
                    models.CharField(
                        blank=True,
                        choices=[("Adults", "Adults"), ("Families", "Families")],
                        max_length=20,
                    ),
                ),
                ("featured", models.BooleanField(default=False)),
                ("body", wagtail.fields.RichTextField(blank=True)),
                (
                    "brochure",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        to="wagtaildocs.document",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
            bases=("wagtailcore.page",),
        ),
    ]
