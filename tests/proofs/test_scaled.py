from checkpoint import notes

from tests.support.live import eventually


def test_beat_signs_in_the_scaled_mode(scaled):
    project = scaled.bootstrap()
    eventually(lambda: project.api("GET", "audit/head").status_code == 200, 60)
    answer = project.api("GET", "audit/head").json()
    assert notes.open_head(answer["note"], answer["verifier_keys"]).size == answer["size"]
