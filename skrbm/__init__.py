"""Boltzmann machines as scikit-learn estimators."""

# The first registers the kernels. The second gives `LogPartition` the public name
# that pickles refer to.
from skrbm import _backends, diagnostics  # noqa: F401
from skrbm._estimators.bernoulli import BernoulliRBM
from skrbm._estimators.boltzmann import BoltzmannMachine
from skrbm._estimators.categorical import CategoricalRBM
from skrbm._estimators.classifier import RBMClassifier
from skrbm._estimators.conditional import ConditionalRBM
from skrbm._estimators.dbm import DeepBoltzmannMachine
from skrbm._estimators.dbn import DeepBeliefNetwork
from skrbm._estimators.dbn_classifier import DBNClassifier
from skrbm._estimators.gaussian import GaussianRBM
from skrbm._estimators.imputer import RBMImputer
from skrbm._estimators.mixed import MixedRBM
from skrbm._estimators.multinomial import MultinomialRBM
from skrbm._estimators.outliers import RBMOutlierDetector
from skrbm._estimators.recommender import RBMRecommender
from skrbm._estimators.regressor import RBMRegressor
from skrbm._estimators.synthesizer import RBMSynthesizer
from skrbm._public import claim_exports as _claim_exports

__all__ = [
    "BernoulliRBM",
    "BoltzmannMachine",
    "CategoricalRBM",
    "ConditionalRBM",
    "DBNClassifier",
    "DeepBeliefNetwork",
    "DeepBoltzmannMachine",
    "GaussianRBM",
    "MixedRBM",
    "MultinomialRBM",
    "RBMClassifier",
    "RBMImputer",
    "RBMOutlierDetector",
    "RBMRecommender",
    "RBMRegressor",
    "RBMSynthesizer",
]
__version__ = "0.2.0"

_claim_exports(__name__)
