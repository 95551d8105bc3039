"""The contributions to a whole model's score: through its steps, its members and its predictors."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from crossbiome.data.units import dense
from crossbiome.errors import InputError
from crossbiome.models.explain.additive import Additive
from crossbiome.models.explain.learners import Background, background_of, explain_learner
from crossbiome.models.pipeline.ensemble import Ensemble
from crossbiome.models.pipeline.integration import seen_by
from crossbiome.models.pipeline.part import Part
from crossbiome.models.pipeline.predictors import Predictors
from crossbiome.preprocess.step import Sees
from crossbiome.validation.targets import Target


def why_unexplained(target: Target, method: str) -> str:
    """Why the scores of such a model are no sum of contributions, if they are not."""
    if target.outcome.classes:
        return (
            "--explain splits one score, and a model of several classes has one for each. Train a "
            "model of two, with --case and --control."
        )
    if seen_by(method) is not Sees.NOTHING:
        return (
            f"--explain cannot split the scores of --integrate {method}, which depend on the other "
            "samples. Use merge or avg."
        )
    return ""


def require_explainable(target: Target, method: str) -> None:
    if reason := why_unexplained(target, method):
        raise InputError(reason)


def backgrounds_of(ensemble: Ensemble, training: Part) -> list[Background]:
    """One for each member; none for a model that cannot be explained."""
    if why_unexplained(ensemble.target, ensemble.method):
        return []
    return [
        background_of(member.steps[-1][1], member.transform(training).X)
        for member in ensemble.members
    ]


def explain_ensemble(ensemble: Ensemble, backgrounds: Sequence[Background], part: Part) -> Additive:
    """One term for each of ``ensemble.used``. A transformed column counts as its feature."""
    used = ensemble.used
    base, terms = 0.0, np.zeros((part.X.shape[0], len(used)))
    for member, weight, known in zip(ensemble.members, ensemble.weights, backgrounds, strict=True):
        of_member = explain_learner(member.steps[-1][1], dense(member.transform(part).X), known)
        base += weight * of_member.base
        terms[:, np.searchsorted(used, member.used)] += weight * of_member.terms
    return Additive(float(base), terms)


def with_predictors(
    microbiome: Additive, predictors: Predictors, values: np.ndarray, target: Target
) -> Additive:
    """The same terms on the scale of the joint score, then one for each coded predictor."""
    base, terms = microbiome.through(lambda score: predictors.of_microbiome(score, target)[:, 0])
    joint = Additive(base, np.hstack([terms, predictors.effects(values)[:, :, 0]]))
    return joint.through(expit) if target.outcome.has_classes else joint
