import pytest

from collector.driving import finished

BOTH = "task kept a; task muted b"


@pytest.mark.parametrize(
    "content",
    [
        b"kept\n#muted\n",
        b"kept\r\n#muted\r\n",
        b"kept\r#muted",
        b"\xef\xbb\xbf#muted\nkept",
        b"\n\n  kept \t\n\n # muted  \n\n",
        b"muted\n#kept\nkept\n#muted\n",
    ],
)
def test_a_filter_file_as_people_save_it(packed, content):
    file = packed.folder / "filter"
    file.write_bytes(content)
    assert finished(packed.record(BOTH, INTEL_SEA_FILTER="filter")) == {"a": 1}
    assert file.read_bytes() == b"kept\n#muted\n"
    assert not packed.warnings


def test_a_utf16_filter_file_is_named_and_left_alone(packed):
    file = packed.folder / "filter"
    file.write_text("#muted\n", encoding="utf-16")
    recorded = packed.record(BOTH, INTEL_SEA_FILTER="filter")
    (warning,) = packed.warnings
    assert "INTEL_SEA_FILTER" in warning and "UTF-8" in warning
    assert finished(recorded) == {"a": 1, "b": 1}
    assert file.read_text(encoding="utf-16") == "#muted\n"


def test_write_back_merges_what_many_processes_saw(packed):
    packed.run("task z x; repeat 8; fork; task d{i} x; done; done; wait", INTEL_SEA_FILTER="new")
    assert (packed.folder / "new").read_text().split() == [*(f"d{n}" for n in range(8)), "z"]


def test_write_back_keeps_a_link_and_the_mode(packed):
    real, link = packed.folder / "real", packed.folder / "link"
    real.write_text("#muted\n")
    real.chmod(0o600)
    link.symlink_to(real)
    packed.run(BOTH + "; task two%0Alines x", INTEL_SEA_FILTER="link")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert real.read_text() == "kept\n#muted\n"


def test_the_filter_holds_across_resume_and_against_the_client(driver):
    (driver.folder / "filter").write_text("#muted\n")
    recorded = driver.record(
        f"flags muted; pause; resume; {BOTH}; enable muted; {BOTH}", INTEL_SEA_FILTER="filter"
    )
    assert finished(recorded) == {"a": 2, "PAUSE": 1}
    assert driver.numbers() == [0]


def test_patterns(driver):
    recorded = driver.record(
        "task dnnl::run a; task dnnl::create b; task mine c; task other d",
        PYITTBIND_INCLUDE="dnnl::*, mine",
        PYITTBIND_EXCLUDE="*create",
    )
    assert finished(recorded) == {"a": 1, "c": 1}
