import importlib
import subprocess
import sys

import pytest
from numba import config

HEAD = "from napari_affine_match.model import kernel\n"
INNER = HEAD + "GAIN = {}\n@kernel\ndef inner(x):\n    return GAIN * x + {}\n"
OUTER = HEAD + "from inner_kernel import inner\n@kernel\ndef outer(x):\n    return inner(x)\n"


@pytest.fixture
def session(tmp_path, monkeypatch):
    """Import a kernel afresh, with these constants in the kernel that it calls."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "outer_kernel.py").write_text(OUTER)

    def start(gain, offset):
        (tmp_path / "inner_kernel.py").write_text(INNER.format(gain, offset))
        importlib.invalidate_caches()
        for name in "inner_kernel", "outer_kernel":
            sys.modules.pop(name, None)
        return importlib.import_module("outer_kernel").outer

    return start


def test_a_cached_kernel_lasts_until_what_it_calls_changes(session):
    for constants, value, cached in ((2, 1), 21, 0), ((2, 1), 21, 1), ((2, 5), 25, 0), ((3, 5), 35, 0):
        outer = session(*constants)
        assert (outer(10), outer.compiled.stats.cache_hits.total()) == (value, cached)


def test_a_kernel_works_where_no_folder_is_writable(session, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # not even root can make a folder in a file
    monkeypatch.setattr(config, "CACHE_DIR", "")
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert session(2, 1)(10) == 21


def test_importing_the_package_loads_no_heavy_library():
    heavy = {"bioio", "dask", "napari", "numba", "pandas", "pint", "pydantic", "qtpy", "tifffile"}
    script = f"import sys, napari_affine_match.api.command; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
