import dask.array as da
import numpy as np

from napari_affine_match.files import ImageInfo

IMAGE = np.random.default_rng(0).integers(0, 4000, (300, 1500, 2), np.uint16)


def test_a_fingerprint_follows_the_pixels_and_not_how_they_are_held():
    same = [(IMAGE, -1), (IMAGE * 1.0, 2), (np.moveaxis(IMAGE, 2, 0), 0), (da.from_array(IMAGE, 200), 2)]
    assert len({ImageInfo().measured(*each).fingerprint for each in same}) == 1
    others = [IMAGE, IMAGE[::-1], IMAGE + 1, IMAGE[..., ::-1], IMAGE[:, 1:-1]]
    assert len({ImageInfo().measured(each, 2).fingerprint for each in others}) == 5


def test_a_fingerprint_reads_only_the_middle_of_a_huge_image():
    reads = []
    huge = da.zeros((51_200, 51_200), chunks=512, dtype=np.uint8)
    ImageInfo().measured(huge.map_blocks(lambda block: reads.append(1) or block, meta=huge._meta), None)
    assert len(reads) == 4
