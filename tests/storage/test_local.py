import errno
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from foldkin.errors import InputError, StorageError
from foldkin.storage import check_output, expand_input, open_folder, open_input, open_output


def write(location, data):
    check_output(location)
    with open_output(location) as file:
        file.write(data)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_files_follow_the_umask_so_a_team_can_share_them(tmp_path):
    before = os.umask(0o002)
    try:
        open_folder(tmp_path).write("a/written", b"")
        open_folder(tmp_path).create("a/created", b"")
        write(tmp_path / "a/output", b"")
    finally:
        os.umask(before)
    assert [mode_of(path) for path in (tmp_path / "a").iterdir()] == [0o664] * 3
    assert mode_of(tmp_path / "a") == 0o775


def test_a_full_disk_leaves_the_old_files_and_no_others(megabyte_disk):
    folder = open_folder(megabyte_disk)
    folder.write("old", b"old")
    for fill in (folder.write, folder.create, lambda key, data: write(megabyte_disk / key, data)):
        for key in ("old", "new"):
            with pytest.raises(StorageError, match=f"{key}: .*disk is full"):
                fill(key, bytes(2 << 20))
    assert [file.key for file in folder.list()] == ["old"]
    assert folder.read("old") == b"old"


def test_a_link_that_nfs_repeated_is_still_ours(tmp_path, monkeypatch):
    link = os.link
    monkeypatch.setattr(os, "link", lambda *paths: (link(*paths), link(*paths)))
    assert open_folder(tmp_path).create("key", b"mine")
    assert not open_folder(tmp_path).create("key", b"theirs")


def test_a_file_system_without_hard_links_is_refused(tmp_path, monkeypatch):
    def refuse(*paths):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(InputError, match="hard links"):
        open_folder(tmp_path).create("key", b"")
    assert list(tmp_path.iterdir()) == []


def test_a_killed_writer_leaves_only_a_partial_file(tmp_path):
    script = (
        "import os, sys; from foldkin.storage import open_folder\n"
        "os.fsync = lambda descriptor: os._exit(9)\n"
        "open_folder(sys.argv[1]).create('key', b'data')"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    (left,) = open_folder(tmp_path).list()
    assert left.key.endswith(".partial")


def test_a_folder_is_absolute_and_is_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert open_folder("store").uri == open_folder("~/store").uri == str(tmp_path / "store")
    Path("file").touch()
    for location in ("file", "file/store"):
        with pytest.raises(InputError, match="expected a folder"):
            open_folder(location)


def test_a_failed_output_keeps_the_old_file_and_its_own_error(tmp_path):
    path = tmp_path / "out"
    path.write_bytes(b"old")
    with pytest.raises(FileNotFoundError), open_output(path) as file:
        file.write(bytes(100_000))
        assert path.read_bytes() == b"old"
        (tmp_path / "unrelated").read_bytes()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_an_output_keeps_its_symbolic_link_and_its_mode(tmp_path):
    target, link = tmp_path / ("é" * 127), tmp_path / "link"
    link.symlink_to(target.name)
    write(link, b"first")
    target.chmod(0o600)
    write(link, b"second")
    assert link.is_symlink()
    assert (target.read_bytes(), mode_of(target)) == (b"second", 0o600)


def test_outputs_that_cannot_be_written_are_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in [("absent/out", "does not exist"), (".", "a folder"), ("loop", "a loop")]:
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name)
    check_output(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


def test_a_named_pipe_works_at_both_ends(tmp_path):
    pipe, data = tmp_path / "pipe", bytes(200_000)
    os.mkfifo(pipe)
    assert expand_input(pipe) == [str(pipe)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write, pipe, data)
        with open_input(pipe) as file:
            assert file.read() == data
        writing.result()
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    "line",
    [
        "copy <(echo new) /dev/stdout >> log",
        "echo new | copy - - >> log",
        "echo new | copy /dev/stdin >(cat) | cat >> log",
        "{ echo old; echo new | copy - /dev/fd/1; } > log",
    ],
)
def test_shell_redirections(tmp_path, line):
    script = (
        "import sys; from foldkin.storage import *\n"
        "(source,) = expand_input(sys.argv[1]); check_output(sys.argv[2])\n"
        "with open_input(source) as i, open_output(sys.argv[2]) as o: o.write(i.read())"
    )
    shell = f'copy() {{ "$0" -c "{script}" "$@"; }}; echo old > log; {line}'
    subprocess.run(["bash", "-c", shell, sys.executable], cwd=tmp_path, check=True)
    assert (tmp_path / "log").read_text() == "old\nnew\n"


def test_a_folder_expands_to_its_visible_files(tmp_path):
    root = tmp_path / ".hidden-parent"
    for key in ("b", "a/c", ".DS_Store", ".git/config"):
        open_folder(root).write(key, b"")
    (root / "broken").symlink_to("nowhere")
    assert expand_input(root) == [f"{root}/{name}" for name in ("a/c", "b", "broken")]
    # Skipping the broken link would give a table that is silently incomplete.
    with pytest.raises(InputError, match="broken: No such file"):
        open_input(root / "broken")


def test_missing_and_empty_inputs_are_refused(tmp_path):
    with pytest.raises(InputError, match="absent: No such file"):
        expand_input(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no files"):
        expand_input(tmp_path)
