"""The draft that a project's admins share."""

from checkpoint import Policy, PolicyError
from django_scopes import scope

from policies.files import load_policy
from policies.models import SavedDraft
from policies.selectors import current_version, policy_of
from projects.errors import Invalid
from projects.models import Project


def policy_of_draft(project: Project) -> Policy:
    """The saved draft, or else the live policy."""
    with scope(project=project):
        saved, live = SavedDraft.objects.first(), current_version()
    if saved is None or not saved.text:
        return policy_of(live) if live else Policy()
    try:
        return load_policy(saved.text.encode())
    except PolicyError as error:
        raise Invalid(f"The draft needs correcting. {error}", code="invalid_policy") from None
