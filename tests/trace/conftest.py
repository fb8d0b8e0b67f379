import pytest

from trace_files.running import Program


@pytest.fixture
def start(tmp_path):
    """Starts programs that record into one folder, and kills them after the test."""
    programs = []

    def start_one(source, **options):
        script = tmp_path / "script.py"
        programs.append(Program(source, script, tmp_path / "trace", **options))
        return programs[-1]

    yield start_one
    for program in programs:
        program.kill()
