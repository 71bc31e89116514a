import pytest
from django.core.management import call_command
from django.db import transaction
from django_scopes import scope

from projects import review, selectors
from projects.access import OPERATOR, Actor
from projects.errors import Conflict, NotFound
from projects.models import Proposal
from projects.services import invitations, members
from projects.services.second_admin import set_second_admin

JSON = "application/json"
PAGES = "/p/acme/settings"


@pytest.fixture
def two(acme):
    acme.other = acme.add_member("other", "admin")
    set_second_admin(acme.project, Actor.person(acme.admin, "web"), True)
    return acme


def call(world, user, method, path, body=None):
    return getattr(world.api(user), method)(f"/v1/projects/acme/{path}", body, JSON)


def propose(world, method="patch", path="members/cfo@acme.example", body=None):
    answer = call(world, world.admin, method, path, body or {"role": "admin"})
    assert answer.status_code == 202, answer.content
    return answer.json()["proposal"]["id"]


def decide(world, user, proposal, verb="approve"):
    return call(world, user, "post", f"proposals/{proposal}/{verb}", {})


def test_it_needs_two_admins_and_ends_earlier_invitations(acme):
    by = Actor.person(acme.admin, "web")
    link = invitations.invite(acme.project, "twin@example.com", "admin", by).url
    with pytest.raises(Conflict):
        set_second_admin(acme.project, by, True)
    acme.add_member("other", "admin")
    code = link.strip("/").rpartition("/")[2]
    assert invitations.find(code)
    set_second_admin(acme.project, by, True)
    with pytest.raises(NotFound):
        invitations.find(code)


@pytest.mark.parametrize(
    ("method", "path", "body", "event"),
    [
        ("patch", "members/cfo@acme.example", {"role": "viewer"}, "member.role_changed"),
        ("delete", "members/cfo@acme.example", None, "member.removed"),
        ("post", "members", {"email": "a@example.com", "role": "admin"}, "invitation.created"),
        ("put", "approvers/cfo", {"members": ["admin@acme.example"]}, "approvers.changed"),
        ("delete", "approvers/cfo", None, "approvers.changed"),
        ("put", "second-admin", {"required": False}, "second_admin.off"),
        ("put", "policy", {"default": "allow", "rules": []}, "policy.published"),
    ],
)
def test_a_change_happens_once_and_only_when_another_admin_approves(two, method, path, body, event):
    before = len(two.entries(kind=event))
    proposal = propose(two, method, path, body)
    assert propose(two, method, path, body) == proposal
    assert decide(two, two.admin, proposal).json()["error"]["code"] == "own_proposal"
    assert decide(two, two.viewer, proposal).status_code == 403
    assert len(two.entries(kind=event)) == before
    assert decide(two, two.other, proposal).json()["status"] == "approved"
    assert decide(two, two.other, proposal).status_code == 409
    assert len(two.entries(kind=event)) == before + 1
    assert len(two.entries(kind="proposal.created")) == 1


@pytest.mark.parametrize("who", ["admin", "other"])
def test_neither_of_two_admins_can_go(two, who):
    for method in ("delete", "patch"):
        answer = call(two, two.admin, method, f"members/{who}@acme.example", {"role": "viewer"})
        assert answer.json()["error"]["code"] == "two_admins_needed"


def test_a_new_admin_cannot_approve_an_earlier_proposal(two):
    earlier = propose(two, "put", "second-admin", {"required": False})
    decide(two, two.other, propose(two))
    assert decide(two, two.cfo, earlier).json()["error"]["code"] == "not_a_reviewer"


def test_a_demoted_proposer_loses_their_proposals_for_good(two):
    two.add_member("third", "admin")
    proposal = propose(two)
    for role in ("viewer", "admin"):
        members.change_role(two.project, two.admin.email, role, OPERATOR)
    assert decide(two, two.other, proposal).status_code == 409


def test_a_proposal_whose_diff_changed_is_closed_as_stale(two):
    proposal = propose(two, "put", "approvers/cfo", {"members": [two.admin.email]})
    two.name_approvers("cfo", two.other)
    assert decide(two, two.other, proposal).json()["error"]["code"] == "stale_proposal"
    with scope(project=two.project):
        assert selectors.people_behind("cfo") == [two.other]
        assert review.get(proposal).status == "stale"


def test_rejected_withdrawn_and_expired_proposals_cannot_be_approved(two):
    for user, verb in ((two.other, "reject"), (two.admin, "withdraw")):
        proposal = propose(two)
        assert decide(two, user, proposal, verb).status_code == 200
        assert decide(two, two.other, proposal).status_code == 409
    proposal = propose(two)
    with scope(project=two.project):
        Proposal.objects.update(expires_at=two.project.created_at)
    assert decide(two, two.other, proposal).status_code == 409


def test_a_proposal_survives_its_callers_rollback(two):
    with pytest.raises(review.Proposed) as raised, transaction.atomic():
        members.remove_member(two.project, two.cfo.email, Actor.person(two.admin, "web"))
    assert decide(two, two.other, raised.value.proposal.pk).status_code == 200


def test_pages_tell_the_other_admin_and_show_only_them_the_link_once(two):
    mine, theirs = two.browser(two.admin), two.browser(two.other)
    page = mine.post(f"{PAGES}/members/", {"email": "new@example.com", "role": "admin"}).url
    assert "Withdraw" in mine.get(page).text
    assert "your approval" not in mine.get(f"{PAGES}/proposals/").text
    assert "1 change needs your approval" in theirs.get("/p/acme/inbox/").text
    assert mine.post(page, {"decision": "approve"}).status_code == 403
    assert "data-secret" in theirs.post(page, {"decision": "approve"}).text
    assert "data-secret" not in theirs.get(page).text + mine.get(page).text


def test_the_operator_can_turn_it_off_on_the_record(two):
    call_command("second_admin_off", "acme")
    assert [entry.actor for entry in two.entries(kind="second_admin.off")] == ["operator"]
    assert call(two, two.admin, "delete", "members/other@acme.example").status_code == 204
