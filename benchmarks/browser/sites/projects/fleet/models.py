from django.db import models

SIZES = ["small", "medium", "large", "x-large"]
REGIONS = ["eu-west", "us-east", "us-west"]
PLANS = ["Free", "Team", "Enterprise"]


class Customer(models.Model):
    name = models.CharField(max_length=80, unique=True)
    email = models.EmailField()
    billing_email = models.EmailField(blank=True)
    plan = models.CharField(max_length=20, choices={plan: plan for plan in PLANS})
    active = models.BooleanField(default=True)

    def __str__(self) -> str:
        return self.name


class Contact(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    role = models.CharField(max_length=40)
    phone = models.CharField(max_length=20)

    def __str__(self) -> str:
        return self.role


class Server(models.Model):
    name = models.CharField(max_length=40, unique=True)
    customer = models.ForeignKey(Customer, models.CASCADE)
    size = models.CharField(max_length=10, choices={size: size for size in SIZES})
    region = models.CharField(max_length=10, choices={region: region for region in REGIONS})
    ip_address = models.GenericIPAddressField("IP address", blank=True, null=True)
    monitored = models.BooleanField(default=True)
    renewal_date = models.DateField(blank=True, null=True)
    notes = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name
