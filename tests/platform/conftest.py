"""These tests run as they are on Linux, macOS and Windows. `tests/wine` runs them under Wine."""

import sys

import pytest

from tests.harness.paper import Paper
from tests.harness.sandbox import IS_WINDOWS, Sandbox

collect_ignore_glob = [] if IS_WINDOWS else ["test_windows*.py"]


def on_tcp(sandbox: Sandbox) -> Paper:
    paper = Paper(sandbox)
    if not IS_WINDOWS:
        paper.configure(endpoint="tcp")
    return paper


@pytest.fixture(scope="module")
def paper():
    """One service for a module. On Linux it uses TCP, since every other test there uses the default."""
    with Sandbox() as sandbox:
        yield on_tcp(sandbox) if sys.platform == "linux" else Paper(sandbox)
