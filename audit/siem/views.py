from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from audit.siem import delivery, services
from audit.siem.models import Stream
from projects.errors import Invalid
from projects.tiers import PaymentRequired
from projects.web import ProjectRequest, project_page


class TargetForm(forms.Form):
    url = forms.CharField(label="Receiver’s URL", help_text="It is stored encrypted.")
    payloads = forms.BooleanField(
        label="Include payloads, reasons and comments",
        required=False,
        help_text="Erasing here cannot reach the copies in your SIEM.",
    )


@never_cache
@project_page(admin=True)
def home(request: ProjectRequest) -> HttpResponse:
    stream = Stream.objects.first()
    form = TargetForm(request.POST or None, initial={"payloads": stream and stream.payloads})
    if form.is_valid():
        try:
            services.connect(request.project, request.actor, **form.cleaned_data)
        except Invalid as refusal:
            form.add_error("url", refusal.message)
        except PaymentRequired as refusal:
            messages.error(request, refusal.message)
        else:
            return redirect("siem:home", request.project.slug)
    context = {
        "form": form,
        "allowed": services.may_deliver(request.project),
        "stream": stream and services.status(stream),
        "secret": stream and services.signing_secret(stream),
    }
    return render(request, "siem/home.html", context)


@require_POST
@project_page(admin=True)
def test(request: ProjectRequest) -> HttpResponse:
    try:
        error = delivery.send_test(request.project, request.actor)
    except PaymentRequired as refusal:
        error = refusal.message
    if error:
        messages.error(request, f"The test failed. {error}")
    else:
        messages.success(request, "The receiver accepted the test.")
    return redirect("siem:home", request.project.slug)


@require_POST
@project_page(admin=True)
def disconnect(request: ProjectRequest) -> HttpResponse:
    services.disconnect(request.project, request.actor)
    return redirect("siem:home", request.project.slug)
