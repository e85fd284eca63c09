import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import jsonschema_rs
import pytest

from tests.support.calls import create_png
from tests.support.processes import ROOT, create_environment
from tests.support.servers import WAIT
from tests.support.service_fixtures import API_KEY


def test_schemathesis_finds_no_failure_in_any_phase(server, tmp_path):
    event_count = len(server.read_log_events())
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {API_KEY}", "--request-timeout", "120"]
    command += ["--checks", "all", "--phases", "examples,coverage,fuzzing,stateful"]
    command += ["--max-response-time", "120", "--seed", "1", "--suppress-health-check", "all"]
    (tmp_path / "schemathesis.toml").write_text(
        "[phases.fuzzing.generation]\nmax-examples = 5\n"
        "[phases.stateful.generation]\nmax-examples = 25\n"
    )
    environment = create_environment(SCHEMATHESIS_HOOKS="tests.support.schemathesis_hooks")
    environment["PYTHONPATH"] = f"{ROOT}:{environment.get('PYTHONPATH', '')}"
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.search(r"API Links: +[1-9]\d* covered", run.stdout), run.stdout
    assert [e for e in server.read_log_events()[event_count:] if e["level"] == "error"] == []


def test_job_schema_types_result_by_kind(server):
    document = server.http.get("/openapi.json").json()
    validator = jsonschema_rs.validator_for(document | {"$ref": "#/components/schemas/Job"})
    job = server.http.post("/v1/decompositions", files={"image": create_png()}, headers=WAIT).json()
    assert validator.is_valid(job)
    assert not validator.is_valid(job | {"kind": "ordering"})
    assert not validator.is_valid(job | {"result": job["result"] | {"scale": "large"}})
    schema_names = re.findall(r"#/components/schemas/([\w-]+)", str(document))
    assert set(schema_names) <= document["components"]["schemas"].keys()


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_page_links_only_files_that_api_serves(api, page):
    links = re.findall(r'<(?:script|link)[^>]* (?:src|href)="([^"]+)"', api.http.get(page).text)
    assert links
    for link in links:
        assert link.startswith("data:") or (
            "//" not in link and api.http.get(urljoin(page, link)).is_success
        )
