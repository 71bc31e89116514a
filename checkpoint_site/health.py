from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """The port opens only after migrations and start-up, so an answer means ready."""
    return JsonResponse({"ok": True})
