import re

import pytest
from django_scopes import scope

from projects import selectors
from projects.errors import Forbidden, Unauthenticated

BASE = "/p/acme/settings/"


def member_id(acme, user):
    with scope(project=acme.project):
        return selectors.member(user.email).pk


def secret_in(response):
    assert "no-store" in response["Cache-Control"]
    return re.search("<code data-secret>(.*?)</code>", response.text)[1]


def test_members_read_but_only_admins_change(acme, rival):
    cfo, outsider, before = acme.browser(acme.cfo), acme.browser(rival.admin), len(acme.entries())
    for page in ["", "keys/", "members/", "approvers/"]:
        assert cfo.get(BASE + page).status_code == 200
        assert outsider.get(BASE + page).status_code == 404
    assert "Payments" not in cfo.get(f"{BASE}keys/").text
    key, member = f"keys/{acme.key.id}/", f"members/{member_id(acme, acme.viewer)}/"
    form = {"name": "Mine", "email": "new@example.com", "role": "admin", "overlap": 0}
    pages = ["", "keys/", key, f"{key}rotate/", f"{key}revoke/", "members/", f"{member}role/"]
    for page in [*pages, f"{member}remove/", "members/invitations/1/", "approvers/edit/"]:
        assert cfo.post(BASE + page, form).status_code == 403, page
        assert outsider.post(BASE + page, form).status_code == 404, page
    assert len(acme.entries()) == before


def test_a_key_is_created_pinned_rotated_and_revoked(acme):
    admin = acme.browser(acme.admin)
    secret = secret_in(admin.post(f"{BASE}keys/", {"name": "<b>DB</b>", "actions": "db.*\r\nx"}))
    listed = admin.get(f"{BASE}keys/").text
    assert secret not in listed and "<b>DB" not in listed
    assert acme.check("db.read", secret=secret)["verdict"] == "allow"
    key = f"{BASE}keys/{acme.entries(kind='key.created')[-1].subject}/"
    admin.post(key, {"actions": "mail.*"})
    with pytest.raises(Forbidden):
        acme.check("db.read", secret=secret)
    secret = secret_in(admin.post(f"{key}rotate/", {"overlap": 1}))
    assert acme.check("mail.send", secret=secret)["verdict"] == "allow"
    admin.post(f"{key}revoke/")
    with pytest.raises(Unauthenticated):
        acme.check("mail.send", secret=secret)


def test_a_refused_form_keeps_what_was_typed(acme):
    form = {"email": "new@example.com", "role": "viewer", "approver_names": "sre"}
    admin = acme.browser(acme.admin)
    refused = admin.post(f"{BASE}members/", form)
    assert refused.status_code == 400
    assert "A viewer cannot approve" in refused.text and 'value="new@example.com"' in refused.text
    assert "/join/" in secret_in(admin.post(f"{BASE}members/", form | {"role": "approver"}))


def test_removal_applies_to_the_next_request_and_spares_the_last_admin(acme):
    admin, cfo = acme.browser(acme.admin), acme.browser(acme.cfo)
    assert cfo.get(BASE).status_code == 200
    admin.post(f"{BASE}members/{member_id(acme, acme.cfo)}/remove/")
    assert cfo.get(BASE).status_code == 404
    assert "A project needs an admin" in admin.post(f"{BASE}leave/", follow=True).text
    assert admin.post(f"{BASE}members/{'9' * 40}/remove/").status_code == 404


def test_a_policy_name_with_nobody_behind_it_is_flagged_until_filled(acme):
    acme.publish({"action": "deploy", "verdict": "escalate", "to": "SRE"})
    admin, people = acme.browser(acme.admin), {"members": [acme.cfo.email]}
    assert "Nobody yet" in admin.get(f"{BASE}approvers/").text
    filled = admin.post(f"{BASE}approvers/edit/?name=sre", people, follow=True)
    assert "Nobody yet" not in filled.text
    assert acme.vote(acme.check("deploy")["escalation"]["id"]).status == "approved"
    assert admin.post(f"{BASE}approvers/edit/", people | {"name": "Sre"}).status_code == 400
    assert admin.post(f"{BASE}approvers/edit/?name=%00", people).status_code == 400
    removed = admin.post(f"{BASE}approvers/edit/?name=sre", {"remove": 1}, follow=True)
    assert "Nobody yet" in removed.text
