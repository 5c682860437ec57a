from .data.pairs import Pairs as Pairs
from .data.pairs import as_float as as_float
from .errors import IncomparableError as IncomparableError
from .errors import InputError as InputError
from .errors import MethodError as MethodError
from .errors import ScatterbenchError as ScatterbenchError
from .plugin.hooks import hookimpl as hookimpl
from .plugin.options import Option as Option
from .plugin.options import training_options as training_options
from .plugin.quotes import QuoteSpec as QuoteSpec
from .plugin.specs import DatasetSpec as DatasetSpec
from .plugin.specs import MethodSpec as MethodSpec
from .plugin.specs import MetricSpec as MetricSpec
from .plugin.specs import ScoredSet as ScoredSet
from .plugin.specs import SuiteSpec as SuiteSpec
from .protocol.result import Result as Result
from .protocol.result import load_result as load_result
from .training.grid import Grid as Grid
from .training.loop import Training as Training
from .training.method import Geometry as Geometry
from .training.method import Method as Method
from .training.method import RandomMethod as RandomMethod
from .training.method import StreamMethod as StreamMethod
from .training.samples import Batch as Batch
from .training.samples import Samples as Samples

__version__: str
