"""One piece of tissue as two modalities show it."""

import numpy as np
from made_scenes import cut, noisy
from scipy import ndimage
from skimage import color, data

from napari_affine_match import Pose

BRIGHTFIELD = data.immunohistochemistry()[:384, :384] / 255
GREY = color.rgb2gray(BRIGHTFIELD)
DARK_FIELD = noisy(ndimage.gaussian_gradient_magnitude(GREY, 1), 0.002)
PLACE = Pose((200.4, 170.7), rotation=-115, scale=(1.15, 1.05), shear=4)
FIELD = cut(DARK_FIELD, PLACE)
FOLDED = np.abs(GREY - np.median(GREY))
"""Through a tone curve that falls, then rises."""
