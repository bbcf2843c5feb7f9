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
    """Return the features of a scene's best candidate, and whether it is right."""
    source = read_image(scene.image)
    searcher = prepare(read_template(scene.template), source, Options(**scene.options))
    run = StructureRun(source, searcher)
    run.search(None)
    structure, pool, scores = searcher.structure, run.pool, run.pool["screening"]
    if not len(pool):
        return Choice([], [])
    features = structure_features(scores[0], scores[1:], structure.examiner.same_detail(source, pool[0]))
    return Choice(
        [{"structure": features}],
        [scene.is_right(searcher.geometry.matrix(structure.template.pose(pool[0])))],
    )


def fit(observations, start):
    return fit_weights([seen for seen in observations if seen.right], {"structure": start["structure"]})


def answers(seen):
    return [(expit(weighed("structure", row["structure"])), right) for row, right in zip(*seen, strict=True)]
