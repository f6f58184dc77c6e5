import os
import signal

import psutil
import pytest

from foldkin.errors import InputError, RunError
from foldkin.homology import BLAST, MMSEQS, Package
from foldkin.homology.programs import open_workspace

SHELL = Package("a shell", ("sh",), debian="dash", homebrew="dash")


@pytest.mark.parametrize(("package", "name"), [(MMSEQS, "mmseqs2"), (BLAST, r"ncbi-blast\+")])
def test_a_missing_program_gives_its_install_command(monkeypatch, tmp_path, package, name):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=f"apt-get install {name}"):
        package.check()


def test_a_failure_quotes_the_program_and_leaves_no_files():
    with pytest.raises(RunError, match=r"(?s)status 3.*no room"), open_workspace(SHELL) as space:
        space.run("sh", "-c", "touch file; echo no room >&2; exit 3")
    assert not space.folder.exists()


def test_usage_reports_are_off():
    with open_workspace(SHELL) as space:
        space.run("sh", "-c", 'test "$BLAST_USAGE_REPORT" = false')


def test_an_interruption_ends_the_children_too():
    class StopError(Exception):
        pass

    def stop(*_):
        raise StopError

    script = f"(sleep 10; touch done) & echo $! > child; sleep 0.5; kill -USR1 {os.getpid()}; wait"
    before = signal.signal(signal.SIGUSR1, stop)
    try:
        with open_workspace(SHELL) as space:
            with pytest.raises(StopError):
                space.run("sh", "-c", script)
            pid = int((space.folder / "child").read_text())
            assert not (space.folder / "done").exists()
    finally:
        signal.signal(signal.SIGUSR1, before)
    try:
        child = psutil.Process(pid)
        if not psutil.wait_procs([child], timeout=3)[0]:
            assert child.status() == psutil.STATUS_ZOMBIE  # Not every container reaps orphans.
    except psutil.NoSuchProcess:
        pass
