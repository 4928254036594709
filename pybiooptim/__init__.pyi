from . import analysis as analysis
from . import datasets as datasets
from . import plots as plots
from .comparison import compare as compare
from .export import export_onnx as export_onnx
from .kernels import backend as backend
from .optimizers import CMAES as CMAES
from .optimizers import GA as GA
from .optimizers import PSO as PSO
from .optimizers import AdaptiveGA as AdaptiveGA
from .optimizers import ClonalGA as ClonalGA
from .optimizers import CuckooSearch as CuckooSearch
from .optimizers import calibrate as calibrate
from .optimizers import minimize as minimize
from .regressors.bp import BPRegressor as BPRegressor
from .regressors.hit_rate_search import HitRateSearch as HitRateSearch
from .regressors.lssvm import LSSVMRegressor as LSSVMRegressor
from .regressors.presets import PRESETS as PRESETS
from .regressors.presets import preset as preset
from .regressors.rbf import RBFRegressor as RBFRegressor
from .sensor import SoftSensor as SoftSensor
from .storage import load as load
from .storage import save as save
from .tables import merge_lab as merge_lab
from .tables import read_table as read_table

__version__: str
