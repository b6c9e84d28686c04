"""Tests that a user's file is either replaced completely or left as it was."""

import resource

import pytest

from woollama_conformance import files


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    (path := tmp_path / "known.json").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(files.NoVerdict, match="cannot be written"):
            files.write(path, "x" * (2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert {each.name: each.read_text()[:9] for each in tmp_path.iterdir()} == {"known.json": "old"}


def test_a_file_keeps_its_mode_and_the_link_to_it(tmp_path):
    (path := tmp_path / "known.json").touch(0o600)
    (link := tmp_path / "link.json").symlink_to(path)

    files.write(link, "new")

    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)
