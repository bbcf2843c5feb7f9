import numpy as np
from made_movies import texture

from napari_affine_match import Options, Template
from napari_affine_match.image import Source, TemplatePlanes
from napari_affine_match.model import CANDIDATE, Geometry
from napari_affine_match.search.screen import FINE, Screener


def test_a_half_covered_copy_outranks_a_look_alike_by_its_best_half():
    template, image = texture((48, 48), 0, (2,)), texture((80, 160), 1, (2,))
    image[16:64, 16:64] = template + 0.45 * texture((48, 48), 2, (2,))
    image[16:64, 96:122] = template[:, :26]
    screener = Screener(TemplatePlanes.of(Template(template), Geometry((48, 48))), Options().motion, False)
    candidates, source = np.zeros(2, CANDIDATE), Source([image])
    candidates["linear"], candidates["center"], candidates["sign"] = (
        np.eye(2),
        [(39.5, 39.5), (39.5, 119.5)],
        1,
    )

    pyramid = source.pyramid(source.whole)
    alike, covered = screener.screen(pyramid, candidates, FINE, lambda: None)["agreement"]
    assert alike > covered
    assert screener.by_best_half(pyramid, candidates)["center"][0].tolist() == [39.5, 119.5]
