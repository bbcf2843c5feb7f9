"""The measures of a fit mean the same at any scale."""

import numpy as np
import pytest
from made_movies import texture
from made_scenes import lay, noisy

from napari_affine_match import Options, Pose
from napari_affine_match.api.inputs import prepare, read_image, read_template

TEMPLATE = texture((64, 64), 0, (3,))


def excess(image, pose):
    source = read_image(image)
    examiner = prepare(read_template(TEMPLATE), source, Options()).stages.examiner
    return examiner.examine(source, pose).likeness.excess


@pytest.mark.parametrize("scale", [0.55, 1, 1.8])
def test_white_noise_is_no_excess_and_a_smooth_change_is(scale):
    pose = Pose((100, 100), 20, (scale, scale))
    image = lay(np.zeros((200, 200)), TEMPLATE, pose)
    assert excess(noisy(image, 0.5 * TEMPLATE.std()), pose) < 0.5
    assert excess(image + 0.5 * texture((200, 200), 1, (4,)), pose) > 1.5
