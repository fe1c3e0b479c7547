"""Tensors with derivatives, under the Array API's names. docs/tensors.md teaches them."""

from . import fft as fft
from . import linalg as linalg
from . import random as random
from ._autodiff import *
from ._creation import *
from ._dtypes import *
from ._einsum import *
from ._elementwise import *
from ._exec import *
from ._indexing import *
from ._network import *
from ._neural import *
from ._onnx import *
from ._products import *
from ._programs import *
from ._reductions import *
from ._sharing import *
from ._structure import *
from ._tensor import *
