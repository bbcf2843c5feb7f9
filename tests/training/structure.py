"""The weights of "structure", from searches in another modality."""

from scipy.special import expit

from napari_affine_match import Options
from napari_affine_match.api.inputs import prepare, read_image, read_template
from napari_affine_match.execution.structure import StructureRun
from napari_affine_match.verdict.structure import structure_features
from napari_affine_match.verdict.weights import weighed

from .regression import Choice, fit_weights
from .structure_scenes import MAKERS

__all__ = ["MAKERS", "answers", "fit", "observe"]


def observe(scene):
    """Return the features of a scene's best candidate, with each number of twins, and whether it is right."""
    source = read_image(scene.image)
    searcher = prepare(read_template(scene.template), source, Options(**scene.options))
    run = StructureRun(source, searcher)
    run.search(None)
    if not (count := len(run.pool)):
        return Choice([], [])
    pose, scores = searcher.structure.template.pose(run.pool[0]), run.pool["screening"]
    seen, matrix = searcher.structure.examiner.fitter.glance(source, pose), searcher.geometry.matrix(pose)
    return Choice(
        [{"structure": structure_features(scores, k + 1, seen)} for k in range(count)],
        [scene.is_right(matrix)] * count,
    )


def fit(observations, start):
    """Some poses are sure and in the right place, yet too far off to count as right."""
    choices = [seen for seen in observations if seen.right]
    return fit_weights(choices, {"structure": start["structure"]}, freaks=0.003)


def answers(seen):
    odds = [weighed("structure", row["structure"]) for row in seen.candidates]
    return [(expit(max(odds)), seen.right[0])] if odds else []
