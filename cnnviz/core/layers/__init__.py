"""The layer kinds. To add one, write its file and its kernels, and name it in AnyLayer."""

from typing import get_args

from cnnviz.core.layers.activation import LeakyReLU, ReLU, Sigmoid, Tanh
from cnnviz.core.layers.add import Add
from cnnviz.core.layers.base import Layer, LayerTrace
from cnnviz.core.layers.batch_norm import BatchNorm
from cnnviz.core.layers.concatenate import Concatenate
from cnnviz.core.layers.conv import Conv
from cnnviz.core.layers.dense import Dense
from cnnviz.core.layers.dropout import Dropout
from cnnviz.core.layers.flatten import Flatten
from cnnviz.core.layers.pool import (
    AveragePool,
    GlobalAveragePool,
    GlobalMaxPool,
    GlobalSumPool,
    MaxPool,
    SumPool,
)
from cnnviz.core.layers.rescale import Rescale
from cnnviz.core.layers.softmax import LogSoftmax, Softmax

AnyLayer = (
    Conv
    | ReLU
    | LeakyReLU
    | Sigmoid
    | Tanh
    | MaxPool
    | AveragePool
    | SumPool
    | GlobalMaxPool
    | GlobalAveragePool
    | GlobalSumPool
    | BatchNorm
    | Dropout
    | Rescale
    | Add
    | Concatenate
    | Flatten
    | Dense
    | Softmax
    | LogSoftmax
)

KINDS: dict[str, type[Layer]] = {kind.__struct_config__.tag: kind for kind in get_args(AnyLayer)}

__all__ = [
    "KINDS",
    "Add",
    "AnyLayer",
    "AveragePool",
    "BatchNorm",
    "Concatenate",
    "Conv",
    "Dense",
    "Dropout",
    "Flatten",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GlobalSumPool",
    "Layer",
    "LayerTrace",
    "LeakyReLU",
    "LogSoftmax",
    "MaxPool",
    "ReLU",
    "Rescale",
    "Sigmoid",
    "Softmax",
    "SumPool",
    "Tanh",
]
