import base64

import pytest

from projects.errors import Forbidden, Unauthenticated
from tests.support.world import LARGE

BASE = "/v1/projects/acme"


def caller(world, user):
    client = world.api(user)

    def call(method, path, body=None):
        url = f"{BASE}/{path}".rstrip("/")
        if method == "get":
            return client.get(url)
        return getattr(client, method)(url, body or {}, "application/json")

    return call


@pytest.fixture
def admin(acme):
    return caller(acme, acme.admin)


def changes(acme):
    key, invitation = f"keys/{acme.key.id}", {"email": "new@example.com", "role": "admin"}
    return [
        ("patch", "", {"name": "Mine"}),
        ("post", "keys", {"name": "Mine"}),
        ("patch", key, {"agent_id": "x"}),
        ("post", f"{key}/rotate", {}),
        ("delete", key, {}),
        ("post", "members", invitation),
        ("post", "invitations", invitation),
        ("delete", "invitations/1", {}),
        ("patch", f"members/{acme.cfo.email}", {"role": "admin"}),
        ("delete", f"members/{acme.viewer.email}", {}),
        ("put", "approvers/sre", {"members": [acme.cfo.email]}),
        ("delete", "approvers/cfo", {}),
    ]


def test_only_an_admin_changes_anything(acme, rival):
    before = len(acme.entries())
    for who, status in [(acme.cfo, 403), (rival.admin, 404), (None, 401)]:
        call = caller(acme, who)
        for request in [*changes(acme), ("get", "keys"), ("get", "invitations")]:
            assert call(*request).status_code == status, request
    assert len(acme.entries()) == before


def test_another_projects_rows_are_out_of_reach(acme, rival, admin):
    theirs = rival.api(rival.admin)
    invitation = {"email": "new@example.com", "role": "viewer"}
    invited = theirs.post("/v1/projects/rival/members", invitation, "application/json").json()
    member = theirs.get(f"/v1/projects/rival/members/{rival.cfo.email}").json()
    for path in [f"keys/{rival.key.id}", f"members/{member['id']}", f"invitations/{invited['id']}"]:
        assert admin("delete", path).status_code == 404
    assert admin("put", "approvers/cfo", {"members": [rival.cfo.email]}).status_code == 400
    for path in ["keys", "members", "approvers"]:
        assert len(admin("get", path).json()["results"]) == (3 if path == "members" else 1)
    assert [p["slug"] for p in theirs.get("/v1/projects").json()["results"]] == ["rival"]


def test_a_key_is_shown_once_and_its_pins_and_revocation_bind_the_next_check(acme, admin):
    made = admin("post", "keys", {"name": "DB", "agent_id": "bot", "actions": ["db.*"]}).json()
    secret, path = made["api_key"], f"keys/{made['id']}"
    assert made["last_used_at"] is None
    assert acme.check("db.read", secret=secret)["agent_id"] == "bot"
    assert admin("get", path).json()["last_used_at"] is not None
    assert secret not in admin("get", "keys").text
    assert not any(secret.encode() in bytes(entry.body) for entry in acme.entries())
    assert admin("patch", path, {"agent_id": None}).json()["actions"] == ["db.*"]
    assert acme.check("db.read", secret=secret)["agent_id"] is None
    with pytest.raises(Forbidden):
        acme.check("mail.send", secret=secret)
    assert admin("delete", path).status_code == 204
    with pytest.raises(Unauthenticated):
        acme.check("db.read", secret=secret)


def test_rotation_overlaps_and_keeps_open_approvals(acme, admin):
    acme.vote(acme.escalate())
    path = f"keys/{acme.key.id}/rotate"
    assert admin("post", path).json()["overlap_ends_at"] is not None
    assert acme.check("read")["verdict"] == "allow"
    rotated = admin("post", path, {"overlap_seconds": 0}).json()
    assert rotated["overlap_ends_at"] is None
    with pytest.raises(Unauthenticated):
        acme.check("read")
    assert acme.check("transfer_funds", LARGE, secret=rotated["api_key"])["verdict"] == "allow"


def test_the_last_admin_cannot_go(acme, admin):
    me = f"members/{acme.admin.email}"
    for answer in [admin("delete", me), admin("patch", me, {"role": "viewer"})]:
        assert answer.json()["error"]["code"] == "last_admin"
    admin("patch", f"members/{acme.cfo.email.upper()}", {"role": "admin"})
    assert admin("delete", me).status_code == 204
    assert admin("get", "members").status_code == 404
    assert [entry.actor for entry in acme.entries(kind="member.removed")] == [
        f"user:{acme.admin.email}"
    ]


def test_demotion_takes_the_vote_and_promotion_does_not_return_it(acme, admin):
    asked, path = acme.escalate(), f"members/{acme.cfo.email}"
    assert admin("patch", path, {"role": "viewer"}).json()["approver_names"] == []
    assert acme.entries(kind="approvers.changed")[-1].fields["data"]["members"] == []
    admin("patch", path, {"role": "approver"})
    with pytest.raises(Forbidden):
        acme.vote(asked)


def test_anyone_can_leave(acme):
    viewer = caller(acme, acme.viewer)
    assert viewer("delete", f"members/{acme.viewer.email}").status_code == 204
    assert viewer("get", "").status_code == 404


def test_an_invitations_link_is_shown_once(admin):
    body = {"email": "SRE@example.com", "role": "approver", "approver_names": ["SRE"]}
    made = admin("post", "members", body).json()
    assert made.pop("url").startswith("http")
    assert admin("get", "invitations").json()["results"] == [made]
    assert admin("delete", f"invitations/{made['id']}").status_code == 204
    assert admin("get", "invitations").json()["results"] == []


def test_approver_names_are_set_listed_and_removed(acme, admin):
    people = [acme.admin.email, acme.cfo.email]
    group = {"name": "risk/eu", "members": people}
    assert admin("put", "approvers/Risk/EU", {"members": people}).json() == group
    first = admin("get", "approvers?limit=1").json()
    assert admin("get", first["next"].split("acme/")[1]).json()["results"] == [group]
    assert admin("delete", "approvers/RISK/eu").status_code == 204
    assert admin("get", "approvers/risk/eu").status_code == 404


def test_renaming_is_logged_once(acme, admin):
    for _ in range(2):
        assert admin("patch", "", {"name": "Acme Ltd"}).json()["name"] == "Acme Ltd"
    assert len(acme.entries(kind="project.renamed")) == 1


def test_bad_bodies_are_refused_and_change_nothing(acme, admin):
    before = len(acme.entries())
    rotate = ("post", f"keys/{acme.key.id}/rotate", {"overlap_seconds": 1})
    for method, path, body in [*changes(acme), rotate]:
        for field in [*body, "misspelt"] if method != "delete" else []:
            for bad in ["a\0", "\ud800", "x" * 5000, 10**40, 1.5, True, {"a": 1}, [[]], ["\0"]]:
                answer = admin(method, path, body | {field: bad})
                assert answer.status_code == 400, (path, field, bad)
    assert len(acme.entries()) == before


def test_bad_paths_and_cursors_never_fail_the_server(admin):
    for area in ["keys", "members", "invitations", "approvers"]:
        assert admin("options", area).status_code == 405
        for bad in ["%00", "9" * 40, "9" * 5000, "-1", "%C2%B2", "%ff", "a@b%00"]:
            assert 400 <= admin("delete", f"{area}/{bad}").status_code < 500, (area, bad)
            cursor = base64.b64encode(f"p={bad}".encode()).decode()
            assert admin("get", f"{area}?cursor={cursor}").status_code < 500, (area, bad)
