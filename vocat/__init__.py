"""Visual object categorization with bags of visual words, SVMs and topic models.

Names load on first use, so importing the package costs nothing and compiles nothing.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "runtime.errors": ["InputError"],
    "runtime.cache": ["cached"],
    "data.loading": ["load_dataset"],
    "data.dataset": ["Dataset", "Split"],
    "data.images": ["read_image", "to_grey"],
    "features.sift": ["dense_sift"],
    "features.harris": ["harris_laplace"],
    "features.keypoints": ["sift_at"],
    "features.bag": ["BagOfWords"],
    "features.fisher": ["FisherVectors"],
    "features.pooled": ["LearnedFeatures"],
    "evaluation.curves": ["average_precision", "mean_average_precision"],
    "models.svm": ["PairwiseSVM", "OneAgainstAllSVM"],
    "models.presence": ["PresenceClassifier"],
    "models.gmlda": ["GMLDA"],
    "models.gaussian": ["GaussianGMLDA"],
    "models.corrlda": ["CorrLDA"],
    "models.supervised": ["SupervisedLDA"],
    "models.plsa": ["PLSA", "RandomizedPLSA"],
    "models.thresholding": ["InformationThresholds"],
    "recipes.named": ["recipe"],
    "recipes.files": ["save_model", "load_model"],
    "recipes.evidence": ["explain"],
    "views.inspector": ["ThresholdInspector"],
    "views.browser": ["DatasetBrowser"],
    "views.feature_explorer": ["FeatureExplorer"],
    "views.topic_explorer": ["TopicExplorer"],
    "views.gibbs_player": ["GibbsPlayer"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'vocat' has no attribute {name!r}")
    return getattr(import_module(f"vocat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
