import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture
def affina(tmp_path):
    """Run a command in an empty folder, and require its exit status. A failure must be one line."""

    def run(*words, status=0):
        command = [sys.executable, "-m", "gen", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        if status:
            said = [line for line in done.stderr.splitlines() if not line.endswith(" ...")]
            assert len(said) == 1 and said[0].startswith("error: "), done.stderr
        return done

    return run
