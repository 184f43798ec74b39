import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from pmdsl.core.kernel import IndexingKernel, Kernel

ROOT = Path(__file__).parents[1]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    os.environ.setdefault("PMDSL_CACHE", str(tmp_path_factory.mktemp("cache")))
    os.environ["PMDSL_HISTORY"] = str(tmp_path_factory.mktemp("state") / "history")


@pytest.fixture(scope="session")
def shared():
    """The folder of examples and public data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is absent")
    return folder


@pytest.fixture(params=["plain", "compiled"])
def kernels(request, monkeypatch):
    """Run the test with the kernels as plain Python, and again compiled."""
    monkeypatch.setattr(Kernel, "pays", lambda self, seconds: request.param == "compiled")
    if request.param == "plain":
        for kernel in (x for x in gc.get_objects() if type(x) in (Kernel, IndexingKernel)):
            monkeypatch.setattr(kernel, "compiled", None)
    return request.param


@pytest.fixture
def cli(tmp_path):
    """Run the command in a scratch folder. No run may show a traceback."""

    def run(*args, text=None, env=None):
        command = [sys.executable, "-m", "pmdsl", *map(str, args)]
        environment = os.environ | {"PYTHONUTF8": "1"} | (env or {})
        done = subprocess.run(
            command, cwd=tmp_path, input=text or "", capture_output=True, encoding="utf-8", env=environment
        )
        assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
        return done

    return run
