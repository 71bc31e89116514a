from django.apps import AppConfig


class IntegrityConfig(AppConfig):
    name = "audit.integrity"
    label = "integrity"

    def ready(self) -> None:
        # Registers its change with the second-admin review.
        from audit.integrity import restores  # noqa: F401
