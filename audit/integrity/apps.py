from django.apps import AppConfig


class IntegrityConfig(AppConfig):
    name = "audit.integrity"
    label = "integrity"
