"""A Django service that queries its database and renders a page."""

from typing import Any

import django
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware", "django.middleware.common.CommonMiddleware"],
    ROOT_URLCONF=__name__,
    SECRET_KEY="benchmark",
)
django.setup()

PAGE = Engine().from_string(
    "{% for order in orders %}<li>{{ order.name|title }}: {{ order.price|floatformat:2 }}</li>{% endfor %}"
)


class Order(models.Model):  # type: ignore[misc]
    name = models.CharField(max_length=40)
    region = models.CharField(max_length=2)
    price = models.FloatField()

    class Meta:
        app_label = "shop"


def orders(request: Any) -> Any:
    found = Order.objects.filter(region=request.GET["region"]).order_by("-price")[:50]
    return HttpResponse(PAGE.render(Context({"orders": found})))


with connection.schema_editor() as editor:
    editor.create_model(Order)
Order.objects.bulk_create(Order(name=f"order {index}", region="eu", price=index * 7 % 101) for index in range(500))

urlpatterns = [path("orders", orders)]
application = get_wsgi_application()
