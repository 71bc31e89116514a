URL = "/v1/projects/acme/policy"
STOP = "rules:\n- action: pay\n  verdict: stop\n"


def test_what_get_gives_can_be_put_back(acme):
    client = acme.api(acme.admin)
    got = client.get(URL)
    put = client.put(URL, got.content, "application/json", headers={"If-Match": got["ETag"]})
    assert put.json() == got.json()
    assert (got["ETag"], put["ETag"], put["Checkpoint-Policy-Version"]) == ('"1"', '"2"', "2")


def test_the_next_check_uses_a_yaml_policy(acme):
    assert acme.check("pay")["verdict"] == "allow"
    acme.api(acme.admin).put(f"{URL}?note=Freeze", STOP, "application/yaml")
    assert acme.check("pay")["verdict"] == "stop"
    assert acme.entries(kind="policy.published")[-1].contents == {"note": "Freeze"}


def test_every_problem_is_reported(acme):
    rules = [{"action": "a", "when": "x >", "verdict": "stop"}, {"action": "b", "verdict": "deny"}]
    answer = acme.api(acme.admin).put(URL, {"rules": rules}, "application/json")
    assert answer.status_code == 400
    assert "rule 1, when, column" in answer.json()["error"]["message"]
    assert "rule 2, verdict" in answer.json()["error"]["message"]


def test_refused_requests_publish_nothing(acme, rival):
    admin = acme.api(acme.admin)
    assert admin.put(URL).status_code == 400
    assert admin.put(URL, STOP, headers={"If-Match": '"7"'}).status_code == 409
    assert admin.put(URL, STOP, headers={"If-Match": "soon"}).status_code == 400
    assert acme.api(acme.cfo).put(URL, STOP).status_code == 403
    assert acme.api().put(URL, STOP).status_code in (401, 403)
    assert rival.api(rival.admin).put(URL, STOP).status_code == 404
    assert rival.api(rival.admin).get(URL).status_code == 404
    assert acme.api(acme.viewer).get(URL)["ETag"] == '"1"'
