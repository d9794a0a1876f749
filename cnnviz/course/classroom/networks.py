"""Testing a handed-in network on the data that the teacher's lesson names."""

from pathlib import Path
from typing import NamedTuple

from cnnviz import limits
from cnnviz.core.arrays import Progress
from cnnviz.core.data import DataSet, Split
from cnnviz.core.network import Network
from cnnviz.core.preparation import Preparation
from cnnviz.core.tasks import Regression
from cnnviz.core.training import evaluate
from cnnviz.core.training.sampling import split_off_validation
from cnnviz.course.lessons.readings import Value
from cnnviz.errors import UserError
from cnnviz.files.datasets import load_data

OF_VALIDATION = ("validation accuracy", "validation loss", "confusion")


class Exam(NamedTuple):
    data: DataSet
    # The same pictures that a run sets aside.
    validation: Split


class NetworkTester:
    """Reads each data set once, for all the networks that take it alike."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._exams: dict[str, Exam] = {}

    def readings(self, network: Network, source: str | Path, validate: bool) -> dict[str, Value]:
        """Those of a run's readings that its network alone decides."""
        data, validation = self._exam(network, source)
        if network.classes != data.classes and network.task != Regression():
            raise UserError(f"its network is not for the classes of {data.name}.")
        if network.task != Regression() and type(network.task) is not type(data.task):
            raise UserError(f"its network is for another task than {data.name}.")
        network = network.with_input(data.input_shape)
        count = len(data.test) + len(validation) * validate
        if count * network.architecture.multiplications > limits.MARKING_MULTIPLICATIONS:
            most = limits.MARKING_MULTIPLICATIONS
            raise UserError(f"testing its network takes over {most:,} multiplications, the limit.")
        readings: dict[str, Value] = {
            "run weights": network.architecture.parameters,
            "test accuracy": evaluate(network, data.test, progress=self._progress).accuracy,
        }
        if validate:
            result = evaluate(network, validation, progress=self._progress)
            figures = result.accuracy, result.loss, result.confusion
            readings |= dict(zip(OF_VALIDATION, figures, strict=True))
        return readings

    def _exam(self, network: Network, source: str | Path) -> Exam:
        """The data as this network takes it. Scaling is its own affair, and no part of the key."""
        preparation = (network.preparation or Preparation()).with_scaling("0..1")
        key = repr((source, network.input_shape, preparation, type(network.task)))
        if key not in self._exams:
            data = load_data(source, network.input_shape, self._progress, preparation, network.task)
            exam = Exam(data, data.train.take(split_off_validation(data)[1]))
            # Each may be large, and a class may have tried many sizes.
            self._exams = dict([*self._exams.items(), (key, exam)][-3:])
        return self._exams[key]
