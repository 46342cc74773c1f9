"""Visual object categorization with bags of visual words, SVMs and topic models.

Names load on first use, so importing the package costs nothing and compiles nothing.
"""

# Not lazy: it notes the state of the source files before any of them is loaded.
from vocat.runtime import fingerprint as _fingerprint  # noqa: F401
lazy from vocat.data.dataset import Dataset, Split
lazy from vocat.data.images import read_image, to_grey
lazy from vocat.data.loading import load_dataset
lazy from vocat.evaluation.curves import average_precision, mean_average_precision
lazy from vocat.features.bag import BagOfWords
lazy from vocat.features.descriptors.harris import harris_laplace
lazy from vocat.features.descriptors.keypoints import sift_at
lazy from vocat.features.descriptors.sift import dense_sift
lazy from vocat.features.fisher import FisherVectors
lazy from vocat.features.learned import LearnedFeatures, PatchTokens
lazy from vocat.models.information_thresholds import InformationThresholds
lazy from vocat.models.linear.patches import PatchClassifier
lazy from vocat.models.linear.presence import PresenceClassifier
lazy from vocat.models.svm.classifiers import OneAgainstAllSVM, PairwiseSVM
lazy from vocat.models.topics.corrlda import CorrLDA
lazy from vocat.models.topics.gaussian import GaussianGMLDA
lazy from vocat.models.topics.gmlda import GMLDA
lazy from vocat.models.topics.plsa import PLSA, RandomizedPLSA
lazy from vocat.models.topics.supervised import SupervisedLDA
lazy from vocat.recipes.evidence import explain, locate
lazy from vocat.recipes.files import load_model, save_model
lazy from vocat.recipes.named import recipe
lazy from vocat.runtime.cache import cached
lazy from vocat.runtime.errors import InputError
lazy from vocat.study.comparing import compare
lazy from vocat.views.browser import DatasetBrowser
lazy from vocat.views.feature_explorer import FeatureExplorer
lazy from vocat.views.gibbs_player import GibbsPlayer
lazy from vocat.views.inspector import ThresholdInspector
lazy from vocat.views.labeller import Labeller
lazy from vocat.views.place_explorer import PlaceExplorer
lazy from vocat.views.svm_playground import SVMPlayground
lazy from vocat.views.topic_explorer import TopicExplorer

__version__ = "0.2.0"
__all__ = [
    "GMLDA",
    "PLSA",
    "BagOfWords",
    "CorrLDA",
    "Dataset",
    "DatasetBrowser",
    "FeatureExplorer",
    "FisherVectors",
    "GaussianGMLDA",
    "GibbsPlayer",
    "InformationThresholds",
    "InputError",
    "Labeller",
    "LearnedFeatures",
    "OneAgainstAllSVM",
    "PairwiseSVM",
    "PatchClassifier",
    "PatchTokens",
    "PlaceExplorer",
    "PresenceClassifier",
    "RandomizedPLSA",
    "SVMPlayground",
    "Split",
    "SupervisedLDA",
    "ThresholdInspector",
    "TopicExplorer",
    "average_precision",
    "cached",
    "compare",
    "dense_sift",
    "explain",
    "harris_laplace",
    "load_dataset",
    "load_model",
    "locate",
    "mean_average_precision",
    "read_image",
    "recipe",
    "save_model",
    "sift_at",
    "to_grey",
]
