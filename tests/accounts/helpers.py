from django.test import Client

from tests.support.browser import PASSWORD


def choose_password(url, password=PASSWORD):
    client = Client()
    return client, client.post(url, {"password": password})


def signed_in(client):
    return "_auth_user_id" in client.session


def with_password(user):
    user.set_password(PASSWORD)
    user.save()
    return user
