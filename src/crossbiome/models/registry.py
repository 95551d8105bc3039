"""The names of pipeline steps, for the command line, pipeline files, grids and model files."""

from importlib import import_module
from typing import Any

from crossbiome.data.errors import InputError, choose, listing, suggestion

Entry = tuple[str, dict[str, Any]]
"""A class as ``module:Class`` below crossbiome, and the parameters that the name fixes."""

# Stages run in this order. Model files store these names, so none may change its meaning.
STAGES: dict[str, dict[str, Entry]] = {
    "filter": {
        "abundance": ("preprocess.filters:AbundanceFilter", {}),
        "prevalence": ("preprocess.filters:PrevalenceFilter", {}),
        "variance": ("preprocess.filters:VarianceFilter", {}),
    },
    "correct": {
        "limma": ("preprocess.batch:RemoveBatchEffect", {}),
        "combat": ("preprocess.batch:ComBat", {}),
        "mmuphin": ("preprocess.batch:MMUPHin", {}),
    },
    "select": {
        "wilcoxon": ("preprocess.selectors:WilcoxonSelector", {}),
        "ttest": ("preprocess.selectors:TTestSelector", {}),
        "lefse": ("preprocess.selectors:LefseSelector", {}),
        "lefse-microeco": ("preprocess.selectors:MicroecoLefseSelector", {}),
        "maaslin2": ("preprocess.selectors:Maaslin2Selector", {}),
        "ancombc": ("preprocess.selectors:AncombcSelector", {}),
        "ancombc2": ("preprocess.selectors:Ancombc2Selector", {}),
        "metagenomeseq": ("preprocess.selectors:MetagenomeSeqSelector", {}),
    },
    "normalise": {
        "rank.unit": ("preprocess.normalisers:RankUnit", {}),
        "log.clr": ("preprocess.normalisers:LogClr", {}),
        "log.std": ("preprocess.normalisers:LogStd", {}),
        "log.unit": ("preprocess.normalisers:LogUnit", {}),
        "std": ("preprocess.normalisers:Std", {}),
    },
    "resample": {"smote": ("preprocess.smote:Smote", {})},
    "scale": {"minmax": ("preprocess.normalisers:MinMax", {})},
    "model": {
        "forest": ("models.forest:ForestClassifier", {}),
        "xgboost": ("models.boosting:BoostedClassifier", {}),
        "lasso": ("models.lasso:LassoClassifier", {}),
        "mlp": ("models.mlp:MlpClassifier", {}),
        "knn": ("models.knn:KnnClassifier", {}),
        "svm": ("models.svm:SvmClassifier", {}),
    },
}


def step_class(stage: str, name: str) -> type:
    place, _ = STAGES[stage][choose(name, STAGES[stage], stage)]
    module, attribute = place.split(":")
    return getattr(import_module(f"crossbiome.{module}"), attribute)


def build_step(stage: str, name: str, parameters: dict[str, Any]) -> Any:
    """An unfitted estimator."""
    name = choose(name, STAGES[stage], stage)
    step = step_class(stage, name)(**STAGES[stage][name][1])
    known = step.get_params()
    for parameter in parameters:
        if parameter not in known:
            raise InputError(
                f"{name} has no parameter {parameter!r}.{suggestion(parameter, known)} "
                f"Its parameters are {listing(known, 30)}."
            )
    return step.set_params(**parameters)
