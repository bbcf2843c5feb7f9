"""What a skilled user would build from OpenCV instead: each finds a pose, then polishes it by ECC.

Each takes an image and a template and returns the (row, column) matrix, or None for no match.
Thresholds are fixed, ECC is not robust to cover, and ASIFT simulates tilts only up to 2, the scenes' range.
"""

from __future__ import annotations

import cv2
import numpy as np

SWAP = np.eye(3)[[1, 0, 2]]
MOST_KEYPOINTS = 260_000  # BFMatcher refuses more than 2 ** 18, which only a big image has


def to_bytes(array: np.ndarray) -> np.ndarray:
    return cv2.normalize(array, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)


def polish(image: np.ndarray, template: np.ndarray, start: np.ndarray) -> tuple[float, np.ndarray]:
    """Affine ECC in a crop round the start; gives the correlation and the (x, y) matrix."""
    h, w = template.shape
    box = start[:, :2] @ np.array([[0, w, w, 0], [0, 0, h, h]]) + start[:, 2:]
    left, top = np.clip(box.min(1) - 24, 0, 1e6).astype(int)
    right, bottom = np.clip(box.max(1) + 24, 0, 1e6).astype(int)
    shift = np.array([[0, 0, left], [0, 0, top]])
    stop = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 50, 1e-5)
    try:
        score, warp = cv2.findTransformECC(
            template,
            image[top:bottom, left:right],
            (start - shift).astype(np.float32),
            cv2.MOTION_AFFINE,
            stop,
            None,
            3,
        )
    except cv2.error:
        return -1.0, start
    return score, warp + shift


def as_rows_columns(warp: np.ndarray) -> np.ndarray:
    return SWAP @ np.vstack([warp, [0, 0, 1]]) @ SWAP


def by_keypoints(detector, matcher, image: np.ndarray, template: np.ndarray, least: int) -> np.ndarray | None:
    (small, small_codes), (large, large_codes) = (
        detector.detectAndCompute(to_bytes(a), None) for a in (template, image)
    )
    if len(small) < 3 or len(large) < 3:
        return None
    pairs = [a for a, b in matcher.knnMatch(small_codes, large_codes, k=2) if a.distance < 0.85 * b.distance]
    if len(pairs) < 3:
        return None
    source = np.float32([small[p.queryIdx].pt for p in pairs])
    target = np.float32([large[p.trainIdx].pt for p in pairs])
    start, inliers = cv2.estimateAffine2D(source, target, maxIters=5000)
    if start is None or inliers.sum() < least or not 0.15 < np.linalg.det(start[:, :2]) < 6:
        return None
    score, warp = polish(image, template, start)
    # ECC is not robust: keep the keypoints' answer where it walks away from them.
    drift = np.abs((warp - start) @ np.c_[source, np.ones(len(source))][inliers.ravel() > 0].T).mean()
    return as_rows_columns(warp if score > 0.5 and drift < 2 else start)


def sift(image: np.ndarray, template: np.ndarray) -> np.ndarray | None:
    detector = cv2.SIFT_create(MOST_KEYPOINTS, contrastThreshold=0.02)
    return by_keypoints(detector, cv2.BFMatcher(), image, template, 4)


def asift(image: np.ndarray, template: np.ndarray) -> np.ndarray | None:
    detector = cv2.AffineFeature_create(cv2.SIFT_create(contrastThreshold=0.02), maxTilt=2)
    return by_keypoints(detector, cv2.FlannBasedMatcher(), image, template, 8)


def sweep(image: np.ndarray, template: np.ndarray) -> np.ndarray | None:
    """matchTemplate over 36 angles and 9 scales on a reduced image; the 12 best go to ECC."""
    h, w = template.shape
    size = 16  # the side of the square that fits in the template at every angle, once reduced
    reduce = min(h, w) / np.sqrt(2) / size
    smooth = cv2.GaussianBlur(template, (0, 0), max(0.3, 0.4 * reduce))
    views = []
    for angle in np.radians(np.arange(0, 360, 10)):
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / reduce
        view = np.c_[linear, (size - 1) / 2 - linear @ [(w - 1) / 2, (h - 1) / 2]]
        views.append((view, cv2.warpAffine(smooth, view, (size, size))))
    starts = []
    for scale in np.geomspace(0.5, 2, 9):
        step = scale * reduce
        level = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        if min(level.shape) < size:
            continue
        for view, patch in views:
            _, score, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(level, patch, cv2.TM_CCOEFF_NORMED))
            start = step * np.add(view, [[0, 0, x + 0.5], [0, 0, y + 0.5]]) - [[0, 0, 0.5], [0, 0, 0.5]]
            starts.append((score, start))
    starts.sort(key=lambda s: -s[0])
    score, warp = max((polish(image, template, start) for _, start in starts[:12]), key=lambda s: s[0])
    return as_rows_columns(warp) if score > 0.75 else None


PEERS = {"sift": sift, "asift": asift, "sweep": sweep}
