"""The engine that .ci/docker starts. Tests never use one that the machine has."""

import os
from importlib.util import find_spec

from tests.rig import needs

HOST = os.environ.get("NAVA_TEST_DOCKER_HOST", "")
IMAGE = "nava-test"

with_docker = needs(HOST and find_spec("docker"), "the docker extra and NAVA_TEST_DOCKER_HOST")


def use_engine(monkeypatch):
    """Call this first: without DOCKER_HOST, NAVA would turn to the machine's own socket."""
    assert HOST, "Start an engine with .ci/docker, and name it in NAVA_TEST_DOCKER_HOST."
    monkeypatch.setenv("DOCKER_HOST", HOST)
