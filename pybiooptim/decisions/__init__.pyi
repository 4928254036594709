from .optimum import Optimum as Optimum
from .optimum import find_optimum as find_optimum
from .suggestion import suggest as suggest
