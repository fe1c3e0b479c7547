"""Options and fixtures that every Python test shares."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser):
    parser.addoption("--build", default=ROOT / "build/release", type=Path, help="the build folder to test")


@pytest.fixture(scope="session")
def build(request):
    return request.config.getoption("--build").resolve()


@pytest.fixture(scope="session")
def ramet_cli(build):
    """Runs the program, checks its exit status, and returns the finished process."""

    def run(*arguments, status=0, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("encoding", "utf-8")
        done = subprocess.run([build / "ramet", *map(str, arguments)], capture_output=True, timeout=600, **options)
        assert done.returncode == status, done.stderr
        return done

    return run
