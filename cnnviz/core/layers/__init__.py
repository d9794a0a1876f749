"""The layer kinds. Each file holds all that cnnviz knows of one kind, or of a few close kin.

To add a kind, write its file and import it here.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from cnnviz.core.layers import stand_ins  # noqa: F401
from cnnviz.core.layers.activations.elu import ELU
from cnnviz.core.layers.activations.gelu import GELU
from cnnviz.core.layers.activations.hard_sigmoid import HardSigmoid
from cnnviz.core.layers.activations.hard_swish import HardSwish
from cnnviz.core.layers.activations.leaky_relu import LeakyReLU
from cnnviz.core.layers.activations.relu import ReLU
from cnnviz.core.layers.activations.relu6 import ReLU6
from cnnviz.core.layers.activations.sigmoid import Sigmoid
from cnnviz.core.layers.activations.silu import SiLU
from cnnviz.core.layers.activations.tanh import Tanh
from cnnviz.core.layers.adaptive_pool import AdaptiveAveragePool
from cnnviz.core.layers.add import Add
from cnnviz.core.layers.base import KINDS, Layer, LayerTrace
from cnnviz.core.layers.batch_norm import BatchNorm
from cnnviz.core.layers.concatenate import Concatenate
from cnnviz.core.layers.conv import Conv, Conv1d
from cnnviz.core.layers.conv_transpose import ConvTranspose
from cnnviz.core.layers.dense import Dense
from cnnviz.core.layers.dropout import ChannelDropout, Dropout
from cnnviz.core.layers.embedding import Embedding
from cnnviz.core.layers.multiply import Multiply
from cnnviz.core.layers.pad import Crop, Pad
from cnnviz.core.layers.pool import (
    AveragePool,
    AveragePool1d,
    GlobalAveragePool,
    GlobalMaxPool,
    GlobalSumPool,
    MaxPool,
    MaxPool1d,
    SumPool,
)
from cnnviz.core.layers.rescale import Rescale
from cnnviz.core.layers.reshape import Flatten, Reshape
from cnnviz.core.layers.softmax import LogSoftmax, Softmax
from cnnviz.core.layers.upsample import Upsample

if TYPE_CHECKING:
    AnyLayer = Layer
else:
    # What msgspec needs to read a layer of any built-in kind.
    AnyLayer = reduce(or_, KINDS.values())

__all__ = [
    "ELU",
    "GELU",
    "KINDS",
    "AdaptiveAveragePool",
    "Add",
    "AnyLayer",
    "AveragePool",
    "AveragePool1d",
    "BatchNorm",
    "ChannelDropout",
    "Concatenate",
    "Conv",
    "Conv1d",
    "ConvTranspose",
    "Crop",
    "Dense",
    "Dropout",
    "Embedding",
    "Flatten",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GlobalSumPool",
    "HardSigmoid",
    "HardSwish",
    "Layer",
    "LayerTrace",
    "LeakyReLU",
    "LogSoftmax",
    "MaxPool",
    "MaxPool1d",
    "Multiply",
    "Pad",
    "ReLU",
    "ReLU6",
    "Rescale",
    "Reshape",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "SumPool",
    "Tanh",
    "Upsample",
]
