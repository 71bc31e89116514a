"""Whether each project's log still verifies, and who is told when it does not."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from audit.integrity.state import State
    from projects.models import Project


def state_of(project: "Project") -> "State":
    # An app's package is imported before any model may be.
    from audit.integrity import services

    return services.state_of(project)
