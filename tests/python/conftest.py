import json
import subprocess
import sys

import pytest

PROGRAM = [sys.executable, "-m", "powermeter"]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POWERMETER_CONFIG", "/dev/null")


@pytest.fixture
def simulate():
    """Starts `powermeter sim`, whose port is then ./meter."""
    running = []

    def start(device, *options):
        command = [*PROGRAM, "sim", "--device", device, "--link", "meter", *options]
        running.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        assert running[-1].stdout.readline()
        return running[-1]

    yield start
    for process in running:
        process.terminate()
        process.communicate()


@pytest.fixture
def report():
    return lambda *arguments: json.loads(subprocess.check_output([*PROGRAM, "report", "--json", "-", *arguments]))
