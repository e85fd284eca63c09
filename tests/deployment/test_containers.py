"""What can be checked of the containers without a container engine."""

import json
import re
import subprocess
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import kubernetes_validate
import yaml

from tests.support.processes import ROOT, create_environment
from tests.support.skips import require_program
from unshade_service.backend.settings import ServerSettings

DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text()
MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for path in (ROOT / "docker" / "kubernetes").glob("*.yaml")
    if path.name != "kustomization.yaml"
    for manifest in yaml.safe_load_all(path.read_text())
}
WORKER_POD = MANIFESTS["Deployment", "worker"]["spec"]["template"]["spec"]
DEFAULTS = ServerSettings.model_construct()
MAX_JOB_SECONDS = DEFAULTS.job_timeout_seconds + DEFAULTS.lease_seconds


def test_compose_file_is_valid_and_publishes_only_api():
    compose = require_program("docker-compose", "micromamba install -c conda-forge docker-compose")
    command = [compose, "--profile", "gpu", "config", "--format", "json"]
    output = subprocess.check_output(command, cwd=ROOT, env=create_environment())
    services = json.loads(output)["services"]
    assert [name for name in services if "ports" in services[name]] == ["api"]
    assert services["api"]["ports"][0]["host_ip"] == "127.0.0.1"
    stages = re.findall(r"^FROM \S+ AS (\S+)", DOCKERFILE, re.M)
    for name in "api", "worker", "worker-gpu":
        assert services[name]["build"]["target"] in stages
        minutes, seconds = map(int, re.findall(r"\d+", services[name]["stop_grace_period"]))
        assert minutes * 60 + seconds > MAX_JOB_SECONDS


def test_kubernetes_manifests_match_schema():
    for (kind, _), manifest in MANIFESTS.items():
        if kind != "ScaledObject":
            kubernetes_validate.validate(manifest, "1.32", strict=True)
    assert WORKER_POD["terminationGracePeriodSeconds"] > MAX_JOB_SECONDS


def test_images_and_workflow_use_project_python_version():
    text = DOCKERFILE + (ROOT / ".github" / "workflows" / "ci.yml").read_text()
    expected = (ROOT / ".python-version").read_text().strip()
    assert re.findall(r"python:([\d.]+)", text) == [expected, expected]


def test_download_cache_of_images_is_on_writable_volume():
    (cache_directory,) = re.findall(r"UNSHADE_CACHE_DIR=(\S+)", DOCKERFILE)
    (container,) = WORKER_POD["containers"]
    mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
    assert any(Path(cache_directory).is_relative_to(mount) for mount in mounts)


def test_api_imports_nothing_that_its_image_excludes():
    excluded = set((ROOT / "docker" / "api-excludes.txt").read_text().splitlines())
    code = "import sys, unshade.cli, unshade_service.api.server; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    distributions = packages_distributions()
    imported = {
        name.lower().replace("_", "-")
        for module in modules
        for name in distributions.get(module, [])
    }
    assert "fastapi" in imported
    assert not imported & excluded
