"""`fivefold export`."""

import logging
from importlib import import_module
from typing import Annotated

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.parameters import Json, ModelFile, StoreFolder
from fivefold.core.errors import InputError, warn_user

_log = logging.getLogger(__name__)


def export(
    model: ModelFile,
    /,
    *,
    onnx: Annotated[str, Parameter(alias="--out")],
    store: StoreFolder = None,
    json: Json = False,
) -> None:
    """Write a model as one ONNX graph, from its raw columns to its predictions.

    Parameters
    ----------
    onnx
        The file to write, such as model.onnx.
    """
    try:
        import_module("onnx")
    except ImportError as error:
        raise InputError(
            f'export needs the onnx extra ({error}); in a clone of fivefold: pip install ".[onnx]"'
        ) from None
    from fivefold.data.files import replacing, require_writable
    from fivefold.deploy.locating import locate
    from fivefold.model.file import load
    from fivefold.model.onnx.whole import as_onnx, renamed_inputs

    require_writable(onnx, [model], "--onnx")
    found = locate(model, store)
    graph = as_onnx(found.load() if found.version else load(found.path))  # a file may hold a bare estimator
    with replacing(onnx) as file:
        file.write(graph.SerializeToString())
    for column, name in renamed_inputs(graph).items():
        warn_user(f"an input cannot be named {column!r} in this graph, so give that column as {name!r}")
    inputs, outputs = ([one.name for one in side] for side in (graph.graph.input, graph.graph.output))
    _log.info(f"Wrote {onnx}, with an input for each of {len(inputs):,} columns and the outputs {', '.join(outputs)}")
    if json:
        output.print_json_of(found, {"out": onnx, "inputs": inputs, "outputs": outputs})
