from django.apps import AppConfig
from django.utils.module_loading import autodiscover_modules


class NotificationsConfig(AppConfig):
    name = "notifications"

    def ready(self) -> None:
        from notifications import channels, mail

        channels.register("email", mail.send, personal=True, ready=lambda _: mail.configured())
        autodiscover_modules("emails")
