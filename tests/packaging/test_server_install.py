"""The server, installed and run outside the checkout."""

import json
import re
import subprocess

import httpx
import pytest

from tests.support.environments import ROOT, clean_variables
from tests.support.live import eventually, free_port


@pytest.fixture(scope="module")
def installed(install):
    return install()


@pytest.fixture(scope="module")
def data_dir(installed):
    return str(installed.folder.parent / "data")


@pytest.fixture(scope="module")
def site(installed, data_dir):
    port, log = free_port(), installed.folder.parent / "server.log"
    with open(log, "w") as output:
        server = subprocess.Popen(
            [installed.folder / "bin" / "checkpoint-server", "serve", "--port", str(port)],
            cwd=installed.folder.parent,
            env=clean_variables() | {"CHECKPOINT_DATA_DIR": data_dir},
            stdout=output,
            stderr=output,
        )
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)

    def ready():
        assert server.poll() is None, log.read_text()
        try:
            return http.get("/healthz").status_code == 200
        except httpx.TransportError:
            return False

    try:
        eventually(ready, 120)
        yield http
    finally:
        http.close()
        server.kill()
        server.wait()


def files_under(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder) for path in found if path.is_file()}


def test_it_carries_every_app_template_and_static_file(installed, source):
    (packages,) = installed.folder.glob("lib/*/site-packages")
    apps = {path.parent.name for path in source.glob("*/__init__.py")} - {"benchmarks", "tests"}
    places = {app: app for app in apps} | {
        "sdk/python/checkpoint": "checkpoint",
        "templates": "checkpoint_site/templates",
        "static": "checkpoint_site/static",
    }
    for origin, place in places.items():
        assert files_under(source / origin) - files_under(packages / place) == set(), origin
    assert not (packages / "tests").exists()


def test_it_serves_a_page_and_the_files_that_the_page_names(site):
    page = site.get("/", follow_redirects=True)
    assert page.status_code == 200
    assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
    assert "/static/css/checkpoint.css" in {asset.partition("?")[0] for asset in assets}
    for asset in assets:
        assert site.get(asset).status_code == 200, asset


def test_it_answers_a_check(installed, data_dir, site):
    arguments = ["bootstrap", "--project", "acme", "--admin", "admin@example.com", "--json"]
    printed = installed.run("checkpoint-server", *arguments, CHECKPOINT_DATA_DIR=data_dir)
    answer = site.post(
        "/v1/check",
        json={"action": "export_records", "payload": {"pii_rows": 45000}},
        headers={"Authorization": f"Bearer {json.loads(printed)['api_key']}"},
    )
    assert answer.json()["verdict"] == "stop"


def test_the_pins_hold_all_that_it_needs(installed):
    def normal(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    pins = (ROOT / "requirements.txt").read_text()
    pinned = {normal(name) for name in re.findall(r"^([\w.-]+)==", pins, re.MULTILINE)}
    found = installed.folder.glob("lib/*/site-packages/*.dist-info")
    present = {normal(path.name.partition("-")[0]) for path in found}
    assert present - pinned == {"checkpoint-server"}, "run scripts/lock"
