import dask.array as da
import numpy as np
import pytest
from made_movies import error, matrix, texture
from scipy import ndimage

from napari_affine_match import Matches, find_drift, stabilize
from napari_affine_match.image import taper
from napari_affine_match.tracking.pattern import camera_pattern

SCENE = texture((320, 320), 3)
VIEW = np.zeros((128, 144))
MIDDLE = np.array([63.5, 71.5])


def walk(count, step=2.0, seed=0):
    return np.vstack([[0, 0], np.random.default_rng(seed).normal(0, step, (count - 1, 2)).cumsum(0)])


def film(poses, scenes=None, noise=0.1):
    """Each pose is a shift or a matrix, which takes the first frame's pixels to that frame's."""
    rng, frames = np.random.default_rng(1), []
    for index, pose in enumerate(poses):
        back = np.linalg.inv(pose if np.ndim(pose) == 2 else matrix(VIEW, MIDDLE + pose))
        scene = SCENE if scenes is None else scenes[index]
        frames.append(
            ndimage.affine_transform(scene, back[:2, :2], back[:2, 2] + 90, VIEW.shape, mode="reflect")
        )
    return np.float32(frames + rng.normal(0, noise, np.shape(frames)))


def misses(drift, path):
    assert [found.frame for found in drift] == list(range(len(path)))
    return np.hypot(*(np.array([found.matrix[:2, 2] for found in drift]) - path).T)


PATH = walk(16)
STACK = film(PATH)


def test_it_is_exact_while_the_scene_bleaches_and_stabilize_undoes_it():
    drift = find_drift(STACK * 0.9 ** np.arange(16)[:, None, None], reference=5)
    assert misses(drift, PATH - PATH[5]).max() < 0.03
    assert not drift.table.interpolated.any()
    assert (drift.table.probability > 0.99).all()
    still = stabilize(STACK, drift, reference=5).compute()[:, 25:-25, 25:-25]
    assert np.abs(still - still[5]).mean() < 0.12


def test_a_negative_reference_counts_from_the_end():
    still = stabilize(STACK, find_drift(STACK, reference=-1), reference=-1)
    assert np.nanmax(np.abs(still[-1].compute() - STACK[-1])) < 1e-3


def test_error_does_not_pile_up_and_its_bars_are_honest():
    path = walk(120, 0.5)
    drift = find_drift(film(path, noise=1))
    assert misses(drift, path)[-40:].mean() < 0.15
    errors = (drift.table[["row", "col"]].to_numpy() - MIDDLE - path)[1:]
    assert 0.4 < np.sqrt(np.mean((errors / drift.table[["row_std", "col_std"]][1:].to_numpy()) ** 2)) < 1.6


def test_it_follows_the_view_past_all_that_the_first_frame_showed():
    path = np.outer(np.arange(20), [-1.3, -8.1])
    assert misses(find_drift(film(path)), path).max() < 0.1


def test_a_slow_drift_is_not_taken_for_the_cameras_pattern():
    path = np.outer(np.arange(24), [0.08, -0.05])
    assert misses(find_drift(film(path)), path).max() < 0.03


@pytest.mark.parametrize("kind", ["sensor", "dust", "field stop", "caption"])
def test_what_is_fixed_to_the_camera_is_ignored(kind):
    rng, (rows, cols) = np.random.default_rng(2), np.indices(VIEW.shape)
    stack = {
        "sensor": STACK + 2 * rng.normal(size=VIEW.shape) + rng.normal(size=VIEW.shape[1]),
        "dust": (STACK + 20) * (1 - 15 * ndimage.gaussian_filter((rng.random(VIEW.shape) < 0.003) * 1.0, 2)),
        "field stop": (STACK + 20) * (np.hypot(rows - 63, cols - 71) < 58),
        "caption": np.where((rows // 12 == 1) & (rng.random(VIEW.shape) < 0.4), 30, STACK),
    }[kind]
    assert misses(find_drift(stack), PATH).max() < 0.15


def test_the_pattern_is_learned_where_and_when_the_scene_is_quiet():
    window = taper(VIEW.shape, 4)
    pattern, frames = np.random.default_rng(3).normal(0, 2, VIEW.shape), film(walk(24))
    frames[:12, 50:80, 50:80] += [3 * texture((30, 30), k, (1,)) for k in range(12)]  # a spot that seethes
    found = camera_pattern(np.float32((frames + pattern) * window)[:, None])[0]
    assert (found - pattern)[50:80, 50:80].std() < 0.4


@pytest.mark.parametrize("step", [0, 2])
def test_bright_cells_that_crawl_do_not_drag_it(step):
    rng, grid, path = np.random.default_rng(4), np.indices(SCENE.shape), walk(24, step)
    places, speeds = rng.uniform(100, 220, (8, 2)), rng.normal(0.5, 1.0, (8, 2))
    scenes = [
        SCENE + sum(8.0 * (np.hypot(*(grid - place[:, None, None])) < 8) for place in places + frame * speeds)
        for frame in range(24)
    ]
    assert misses(find_drift(film(path, scenes)), path).max() < 0.4


@pytest.mark.parametrize("bad", [[0], [0, 1, 7], [6, 7], [15]])
@pytest.mark.parametrize("fill", [0, np.nan, 1])
def test_frames_that_cannot_be_measured_are_interpolated_and_marked(bad, fill):
    stack, good = STACK.copy(), [frame for frame in range(16) if frame not in bad]
    stack[bad] = fill * np.random.default_rng(5).normal(size=stack[bad].shape)
    drift = find_drift(stack)
    expected = np.transpose([np.interp(range(16), good, axis) for axis in PATH[good].T])
    assert list(np.flatnonzero(drift.table.interpolated)) == bad
    assert misses(drift, expected - expected[0]).max() < 0.05
    assert (drift.table.probability[bad] == 0).all()


def test_an_unreadable_frame_is_interpolated_too(tmp_path):
    drift = find_drift([*STACK[:3], tmp_path / "lost.tif", STACK[4, :50], *STACK[5:]])
    drift.save(tmp_path / "drift.json")
    assert list(drift.failures) == [3, 4]
    assert list(np.flatnonzero(Matches.load(tmp_path / "drift.json").table.interpolated)) == [3, 4]


@pytest.mark.parametrize(("model", "growth"), [("rigid", 1), ("similarity", 1.005), ("affine", 1.005)])
def test_it_turns_and_grows_if_asked(model, growth):
    turns = np.cumsum([0, 1, -2, 1, 9, 0.5, -1, 2, 3, 3])
    poses = [matrix(VIEW, MIDDLE + PATH[k], turn, growth**k) for k, turn in enumerate(turns)]
    drift = find_drift(film(poses), model=model)
    assert max(error(found.matrix, poses[found.frame], VIEW) for found in drift) < 0.1


def test_it_measures_on_all_channels_or_on_one():
    other = film(-PATH)
    noise = np.random.default_rng(6).normal(size=STACK.shape)
    assert misses(find_drift(np.stack([noise, STACK], 1), channel_axis=0), PATH).max() < 0.1
    assert misses(find_drift(np.stack([STACK, other], 1), channel_axis=0, channel=1), -PATH).max() < 0.03


def test_large_noisy_and_lazy_frames():
    large = ndimage.zoom(STACK[:5], (1, 6, 6), order=1, grid_mode=True, mode="nearest")
    large += np.random.default_rng(7).normal(0, 3, large.shape)
    assert misses(find_drift(da.from_array(large, (1, 300, 300))), 6 * PATH[:5]).max() < 0.6


def test_one_frame_has_no_drift():
    assert misses(find_drift(STACK[:1]), np.zeros((1, 2))).max() == 0


@pytest.mark.parametrize(
    ("stack", "given", "message"),
    [
        (STACK[0], {}, "For one image, use match"),
        (STACK, {"reference": 16}, "from 0 to 15"),
        (STACK, {"model": "perspective"}, "must be one of"),
        (0 * STACK, {}, "flat"),
    ],
)
def test_bad_input_is_refused(stack, given, message):
    with pytest.raises(ValueError, match=message):
        find_drift(stack, **given)
