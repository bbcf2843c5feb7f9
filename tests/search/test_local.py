import numpy as np
from made_movies import texture
from made_scenes import lay

from napari_affine_match import Options, Pose
from napari_affine_match.api.inputs import prepare, read_image, read_template
from napari_affine_match.search import agreement_near


def test_one_modality_shows_near_a_pose_that_lacks_its_stretch():
    template, ground = texture((80, 80), 0, (2, 4)), texture((240, 240), 1, (2, 4))
    image = lay(ground, template, Pose((120, 120), 30, (1.6, 1.15)))

    def agreement(picture):
        source = read_image(picture)
        searcher = prepare(read_template(template), source, Options())
        return agreement_near(source, searcher, Pose((120, 120), 30, (1.45, 1.3)), lambda: None)

    assert agreement(image) > 1.5
    assert agreement(np.abs(image - image.mean())) < 0.5
