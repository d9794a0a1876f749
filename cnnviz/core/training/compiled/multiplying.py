"""The two matrix products as instructions, and dense layers as calls to them."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from cnnviz.core.architecture import Node
from cnnviz.core.training.compiled.instructions import Instruction, Task
from cnnviz.core.training.compiled.kernels import cellwise
from cnnviz.core.training.compiled.kernels.calls import Kernel
from cnnviz.core.training.compiled.kernels.products import (
    add_bias_grad,
    add_weight_grad_kernel,
    copy_numbers,
    correlate_kernel,
    correlate_one_kernel,
)
from cnnviz.core.training.compiled.kernels.tiles import Tile
from cnnviz.core.training.compiled.kernels.vectors import LANES
from cnnviz.core.training.compiled.layout import (
    ALL,
    MEMORY,
    NOTHING,
    SCRATCH,
    BatchMaps,
    Matrix,
    StoredParam,
    chunks,
    combined,
    spaced,
    starting_at,
)
from cnnviz.core.training.compiled.plan import TASK_WEIGHTS, UNCHANGED, Backward, BatchPlan

# Work is cut into pieces that stay in the caches: so many terms of a sum at a time.
CONV_TERMS = 600
DENSE_TERMS = 2048 // LANES
BACKWARD_TERMS = 64
# Rows that fill both shapes of tile.
WHOLE_TILES = 8 if LANES == 16 else 12
# A task transposes so many of a dense layer's inputs: whole tiles and whole cache lines.
FEWEST_INPUTS, MOST_INPUTS = 48, 192
# With no more weights than this, a dense layer is done block by block, so that no task waits.
FEW_WEIGHTS = 8192
# Costs count multiplications of vectors. A narrow tile's are a little slower.
# Processors with 16 lanes also have twice the registers.
SQUARE, NARROW = (Tile(4, 4), Tile(8, 2)) if LANES == 16 else (Tile(4, 3), Tile(6, 2))
TILE_COSTS = {SQUARE: 1.0, NARROW: 1.04}
# For a lone filter, as in a depthwise convolution: so many of its taps at a time.
LONG_ROW, SHORT_ROW = 9, 4
# Storing a result, adding it to what is there, and setting out on a product.
STORE_COST, ADD_COST, CALL_COST = 4, 6, 200


def _best_tile(height: int, width: int) -> tuple[float, Tile]:
    """The tile that wastes least at a matrix's edges, after the cells that it works out."""
    return min(
        (cost * _rounded_up(height, tile.height) * _rounded_up(width, tile.width), tile)
        for tile, cost in TILE_COSTS.items()
    )


def _rounded_up(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple


def _taps_at_once(terms: int) -> int:
    return LONG_ROW if terms > SHORT_ROW else SHORT_ROW


def _product_kernel(height: int, width: int, terms: int) -> Kernel:
    if height > 1 or not terms:
        return correlate_kernel(_best_tile(height, width)[1])
    return correlate_one_kernel(_taps_at_once(terms))


def product_cost(height: int, width: int, terms: int, add: bool = False) -> float:
    """Roughly how long `product` takes, to choose between ways of doing the same."""
    cells = _best_tile(height, width)[0]
    if height == 1:
        cells, terms = width, _rounded_up(terms, _taps_at_once(terms))
    return CALL_COST + cells * (terms + (ADD_COST if add else STORE_COST))


def product(
    out: Matrix, weights: Matrix, values: Matrix, bias: Matrix, terms: int, add: bool = False
) -> Task:
    """out = weights × values + bias, so many terms of each sum at a time."""
    count = len(weights.columns)
    return [
        Instruction(
            _product_kernel(len(out.rows), len(out.columns), count),
            (out, weights[ALL, part], values[part, ALL], NOTHING if part.start else bias),
            add=add or part.start > 0,
        )
        for part in chunks(count, terms) or [slice(0, 0)]
    ]


def weight_grad_product(
    out: Matrix, grads: Matrix, values: Matrix, add: bool = True
) -> Instruction:
    """out = grads × values transposed, summed over the lanes too."""
    height, width = len(out.rows), len(out.columns)
    tile = _best_tile(height, width)[1] if height > 1 else Tile(1, LONG_ROW)
    return Instruction(add_weight_grad_kernel(tile), (out, grads, values), add)


def write_bias_grad(plan: BatchPlan, node: Node) -> None:
    if "bias" in node.learned:
        stored, grad = plan.params[node.name]["bias"], plan.grads[node.name].matrix
        program, matrix = plan.program, stored.matrix
        if plan.bias_cancels(node):
            # Weight decay still applies.
            plan.grad_share(node, "bias")
            return
        if program.is_by_channel(len(grad.rows)) and not grad.in_scratch:
            operands = replace(matrix, start=plan.grad_share(node, "bias")), grad
            program.for_cells(add_bias_grad, *operands)
            return
        for shard in program.shards:
            total = replace(matrix, start=plan.grad_share(node, "bias"))
            for block in shard:
                operands = total, grad.moved(block * grad.step)
                program.for_block(block, Instruction(add_bias_grad, operands))


def _units(stored: StoredParam) -> list[slice]:
    """The weights are many and each is used once a picture, so tasks share out the weights."""
    task_weights = min(TASK_WEIGHTS, stored.size // 4)
    return chunks(stored.height, max(1, task_weights // stored.width), WHOLE_TILES)


def dense(plan: BatchPlan, node: Node) -> Backward:
    program, params, (source,) = plan.program, plan.params[node.name], node.sources
    values, out, stored = plan.values[source], plan.output(node.name), params["weight"]
    weights, is_small = stored.matrix, stored.size <= FEW_WEIGHTS
    bias = params["bias"].matrix if "bias" in params else NOTHING

    def write(tasks_for: Callable[[range], list[Task]]) -> None:
        if not is_small:
            program.for_batch(tasks_for(program.blocks))
        for block in program.blocks if is_small else ():
            program.for_block(block, *chain(*tasks_for(range(block, block + 1))))

    def forward(blocks: range) -> list[Task]:
        inputs, outputs = values.in_blocks(blocks), out.in_blocks(blocks)
        return [
            product(outputs[part, ALL], weights[part, ALL], inputs, bias[part, ALL], DENSE_TERMS)
            for part in ([ALL] if is_small else _units(stored))
        ]

    def by_picture(maps: BatchMaps) -> Matrix:
        """Units × pictures, as single numbers."""
        pictures = combined(maps.in_blocks(program.blocks).columns, spaced(LANES))
        return replace(maps.matrix, columns=pictures[: program.batch_size])

    def backward() -> None:
        grad, passes_on = plan.grads[node.name], source in plan.needs_grad
        inputs_per_task = max(FEWEST_INPUTS, min(MOST_INPUTS, stored.width // 4))
        parts = [ALL] if is_small else chunks(stored.width, inputs_per_task, FEWEST_INPUTS)
        if passes_on:
            input_grad, add = plan.grad_to_write(source)
        if node.learns:
            write_bias_grad(plan, node)
            # The inputs again, with a vector's lanes along the units instead of the pictures.
            pictures, vectors = program.batch_size, stored.row_stride // LANES
            transposed_inputs = Matrix(
                program.allocate(pictures * stored.row_stride),
                spaced(pictures, LANES),
                spaced(vectors, pictures * LANES),
            )
            lanes = combined(transposed_inputs.columns, spaced(LANES))[: stored.width]
            copy = replace(transposed_inputs, columns=lanes).transposed, by_picture(values)
            # The update will read the gradient, so its room is not to be used again.
            use = by_picture(plan.grads.pop(node.name)), transposed_inputs
            plan.dense_uses.setdefault(node.owner, []).append(use)

        def task_for(part: slice, blocks: range) -> Task:
            task: Task = []
            if passes_on:
                input_grads, turned = input_grad.in_blocks(blocks), weights.transposed
                operands = input_grads[part, ALL], turned[part, ALL], grad.in_blocks(blocks)
                task += product(*operands, NOTHING, BACKWARD_TERMS, add)
            if node.learns:
                own = slice(blocks.start * LANES, blocks.stop * LANES)
                task.append(Instruction(copy_numbers, tuple(each[part, own] for each in copy)))
            return task

        write(lambda blocks: [task_for(part, blocks) for part in parts])

    write(forward)
    return backward


def dense_updates(plan: BatchPlan) -> list[Task]:
    """A few rows of a gradient at a time are worked out and used while still in the cache."""
    tasks = []
    for owner, uses in plan.dense_uses.items():
        stored = plan.params[owner]["weight"]
        stride = stored.row_stride
        # From layers of other kinds that have the same weights, such as an embedding.
        others = plan.grad_shares.pop((owner, "weight"), [])
        for part in _units(stored):
            rows = part.stop - part.start
            plan.program.need_scratch(rows * stride)
            grads = Matrix(0, spaced(rows, stride), spaced(stride // LANES, LANES), SCRATCH)
            task: Task = []
            for grad, inputs in uses:
                task += product(grads, grad[part, ALL], inputs, NOTHING, DENSE_TERMS, bool(task))
            for share in others:
                theirs = replace(grads, start=share + part.start * stride, space=MEMORY)
                operands = grads, theirs, plan.channel_pairs(UNCHANGED, rows)
                task.append(Instruction(cellwise.affine, operands, add=True))
            start = stored.start + part.start * stride
            task.append(plan.update(owner, start, rows * stride, starting_at(0, SCRATCH)))
            tasks.append(task)
    return tasks
