"""Keras or PyTorch code, pasted from a tutorial, as layers. It is read, and never run.

    text ─parsing→ syntax tree ─follow→ models ─choosing→ one model's calls ─assemble→ layers

One class follows the code, and is written in three files: expressions, statements and follow.
values.py has what it works with. blocks.py judges the code that it cannot follow.

Whatever might change the network and is not understood must end up among the problems.
"""

from dataclasses import dataclass

from cnnviz import limits
from cnnviz.core.arrays import Shape
from cnnviz.core.layers import Layer
from cnnviz.errors import UserError
from cnnviz.files.pasted import input_size
from cnnviz.files.pasted.assemble import Assembly
from cnnviz.files.pasted.choosing import follow_main_model
from cnnviz.files.pasted.follow import Follower
from cnnviz.files.pasted.parsing import parse
from cnnviz.files.pasted.translate import Dialect
from cnnviz.files.pasted.values import Problem

__all__ = ["Pasted", "Problem", "read_code"]


@dataclass(frozen=True)
class Pasted:
    # Named, but their shapes may not work yet.
    layers: tuple[Layer, ...] = ()
    # (C, H, W), if the code gives it.
    input_shape: Shape | None = None
    # The given shape, or else the one that suits the layers best.
    likely_input: Shape = input_size.USUAL[0]
    problems: tuple[Problem, ...] = ()
    framework: str = ""


def read_code(text: str) -> Pasted:
    """Never raises for bad code: with no layers, there is a problem that says why."""
    try:
        if len(text) > limits.TEXT_FILE_BYTES:
            raise UserError(f"It is longer than the limit of {limits.TEXT_FILE_BYTES:,} letters.")
        return _read(text)
    except IndentationError as error:
        advice = "Web pages often lose indents; copy the code again, or put them back."
        problem = Problem(error.lineno or 1, f"Its indent is wrong: {error.msg}. {advice}")
    except SyntaxError as error:
        problem = Problem(error.lineno or 1, f"This is not Python: {error.msg}.")
    except UserError as error:
        problem = Problem(1, str(error))
    except (RecursionError, MemoryError):
        problem = Problem(1, "This code is nested too deeply to be followed.")
    except ValueError:
        problem = Problem(1, "This is not Python.")
    return Pasted(problems=(problem,))


def _read(text: str) -> Pasted:
    tree, problems = parse(text)
    follower = Follower()
    tensors = follow_main_model(tree, follower)
    dialect = Dialect.of(follower.calls, follower.data_format)
    assembly = Assembly(tensors, dialect)
    given = assembly.input_shape or input_size.example_shape(follower.calls)
    likely, misfits = input_size.best_input(assembly, given, follower.calls)
    problems = sorted({*problems, *follower.problems, *assembly.problems, *misfits})
    if not assembly.layers and not problems:
        problems = [Problem(1, "No Keras or PyTorch layers were found.")]
    framework = "PyTorch" if dialect.is_torch else "Keras"
    return Pasted(assembly.layers, given, likely, tuple(problems), framework)
