import os
import subprocess
import sys

import pandas as pd
import pytest

from napari_affine_match.files import saving, write_csv

TABLE = pd.DataFrame({"=name": ["=1+1", 'a,"b"'], "shear": [-1.5, 2]})


@pytest.fixture
def old(tmp_path):
    (tmp_path / "table.csv").write_bytes(b"old")
    return tmp_path / "table.csv"


def contents(folder):
    return [path.read_bytes() for path in folder.iterdir()]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_whole(old, monkeypatch, failure):
    def fail(_):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_csv(TABLE, old)
    assert contents(old.parent) == [b"old"]


def test_a_write_protected_file_is_not_replaced(old):
    old.chmod(0o444)
    with pytest.raises(PermissionError, match=r"write-protected.*table\.csv"):
        write_csv(TABLE, old)
    assert contents(old.parent) == [b"old"]


@pytest.mark.skipif(os.name != "posix", reason="groups and modes are POSIX's")
def test_a_saved_file_keeps_its_group_its_mode_and_its_links(old):
    group = 4321 if os.getuid() == 0 else max(os.getgroups(), key=lambda each: each != os.getgid())
    os.chown(old, -1, group)
    old.chmod(0o660)
    link = old.with_name("link.csv")
    link.symlink_to(old)
    write_csv(TABLE, link)
    assert (old.stat().st_gid, old.stat().st_mode & 0o777, link.is_symlink()) == (group, 0o660, True)
    assert len(pd.read_csv(old)) == 2


def test_the_next_save_clears_up_after_a_killed_one_but_not_a_running_one(old):
    script = "import os, runpy, sys\nwith runpy.run_path(sys.argv[1])['replacing'](sys.argv[2]): os._exit(1)"
    subprocess.run([sys.executable, "-c", script, saving.__file__, old], check=False)
    assert sorted(contents(old.parent)) == [b"", b"old"]
    with saving.replacing(old.with_name("running.csv")):
        write_csv(TABLE, old.with_name("other.csv"))
    assert sorted(path.name for path in old.parent.iterdir()) == ["other.csv", "running.csv", "table.csv"]


def test_text_stays_text_in_csv(old):
    write_csv(TABLE, old)
    assert pd.read_csv(old).to_dict("list") == {"'=name": ["'=1+1", 'a,"b"'], "shear": [-1.5, 2]}
