from django.contrib import admin

from fleet.models import Contact, Customer, Server


class Contacts(admin.TabularInline):
    model = Contact
    extra = 0


@admin.register(Customer)
class Customers(admin.ModelAdmin):
    list_display = ("name", "email", "plan", "active")
    list_editable = ("plan", "active")
    list_filter = ("plan", "active")
    search_fields = ("name",)
    ordering = ("name",)
    inlines = (Contacts,)


@admin.register(Server)
class Servers(admin.ModelAdmin):
    list_display = ("name", "customer", "size", "region", "monitored")
    list_filter = ("size", "region", "monitored")
    search_fields = ("name", "customer__name")
    ordering = ("name",)
