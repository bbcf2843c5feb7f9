"""A grey template that shows one channel of an image, such as one stain of a composite."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..image import Box, Source, TemplatePlanes

_SAMPLE = 256  # pixels from the image's middle, within which channels are compared
_DISTINCT = 0.8  # a channel whose detail correlates better with the grey image shows nothing new


def is_blended(source: Source, template: TemplatePlanes) -> bool:
    """Tell whether an image's channels are blended into grey for a grey template."""
    return template.mixing is None and source.mixing is not None and source.mixing.shape[1] > 1


def lone_channels(source: Source) -> list[Source]:
    """Return each channel of a blended image that has detail unlike the blend's, as an image of its own."""
    assert source.mixing is not None
    middle = np.array(source.shape) / 2
    pixels = replace(source, mixing=None).read(Box.around(middle, middle, _SAMPLE, source.shape)).pixels
    # Over several pixels, since from one to the next there may be only noise.
    detail = (pixels[:, 4:, 4:] - pixels[:, :-4, :-4]).reshape(len(pixels), -1).astype(float)
    blend = source.mixing[0] @ detail
    sizes = np.linalg.norm(detail, axis=1) * np.linalg.norm(blend)
    alone = np.eye(len(pixels), dtype=np.float32)[:, None]
    return [replace(source, mixing=each) for each in alone[detail @ blend < _DISTINCT * sizes]]
