"""How the Settings pages show a service's refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import messages
from django.forms import Form
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers

from projects.errors import Conflict, Invalid
from projects.web import ProjectRequest


def submitted(request: ProjectRequest) -> Any:
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_on(form: Form) -> Iterator[None]:
    try:
        yield
    except (Invalid, Conflict) as refusal:
        form.add_error(refusal.field if refusal.field in form.fields else None, refusal.message)


@contextmanager
def refusals_as_toasts(request: ProjectRequest) -> Iterator[None]:
    try:
        yield
    except (Invalid, Conflict) as refusal:
        messages.error(request, refusal.message)


def show(request: ProjectRequest, page: str, **context: Any) -> HttpResponse:
    refused = any(isinstance(value, Form) and value.errors for value in context.values())
    response = render(request, f"projects/{page}.html", context, status=400 if refused else 200)
    # Some of these pages hold a secret that is shown once.
    add_never_cache_headers(response)
    return response


def back_to(request: ProjectRequest, route: str, *arguments: str) -> HttpResponse:
    return redirect(f"projects:{route}", request.project.slug, *arguments)
