from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from policies.limits.usage import GROUPS_RANKED, GROUPS_SHOWN, usage_of
from policies.selectors import current_version, policy_of
from projects.web import ProjectRequest, project_page


@require_safe
@project_page()
def usage(request: ProjectRequest) -> HttpResponse:
    version = current_version()
    context = {
        "live_number": version.number if version else None,
        "limits": usage_of(request.project.chain_id, policy_of(version)) if version else [],
        "shown": GROUPS_SHOWN,
        "ranked": GROUPS_RANKED,
    }
    return render(request, "limits/usage.html", context)
