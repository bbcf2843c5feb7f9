import pytest

from napari_affine_match.image import parallel_map


def test_parallel_work_nests_keeps_its_order_and_passes_errors_on():
    assert parallel_map(lambda n: sum(parallel_map(abs, range(n))), range(5)) == [0, 0, 1, 3, 6]
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / n, range(-9, 9))
