"""ONNX files that carry their own description and end with a checksum. Only writing one needs the `train` extra."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError, needs_extra

IR_VERSION = 9  # newer ones are refused by onnxruntime
OPSET = 20
DIGEST_CHARACTERS = 64  # the file ends with the SHA-256, in hexadecimal, of all that comes before
MAX_FILE_BYTES = 256 * 2**20

Ports = Mapping[str, Sequence[int | str]]  # each input's or output's shape; a word is a size that may vary


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content[:-DIGEST_CHARACTERS]).hexdigest()


def is_sealed(content: bytes) -> bool:
    return content[-DIGEST_CHARACTERS:] == digest_of(content).encode()


def read_content(path: str | Path, remedy: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(MAX_FILE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {remedy}") from error


def refuse_newer(card_json: str, newest: int, origin: str, remedy: str) -> None:
    version = json.loads(card_json)["format_version"]
    if version > newest:
        raise InputError(
            f"{origin} has format {version}, but this spanwatch reads formats up to {newest}. "
            f"Upgrade spanwatch, or {remedy} again with this version."
        )


def open_session(content: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import; the Python switch alone comes too late
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def import_onnx() -> Any:
    with needs_extra("train", "Making a surrogate"):
        import onnx
    return onnx


class Graph:
    """Collects the operations of a model that is being written."""

    def __init__(self) -> None:
        self._onnx = import_onnx()
        self._nodes: list[Any] = []

    def add(self, operation: str, *inputs: str, name: str | None = None, **attributes: Any) -> str:
        """Returns the name of the operation's result."""
        name = name or f"node{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operation, inputs, [name], **attributes))
        return name

    def sealed(
        self, title: str, inputs: Ports, outputs: Ports, arrays: Mapping[str, Array], metadata: dict[str, str]
    ) -> bytes:
        onnx, helper = self._onnx, self._onnx.helper

        def ports(shapes: Ports) -> list[Any]:
            return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shapes[name]) for name in shapes]

        tensors = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
        model = helper.make_model(
            helper.make_graph(self._nodes, title, ports(inputs), ports(outputs), tensors),
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="spanwatch",
        )
        # Metadata is the last field to be serialised, so the last entry's value ends the file.
        helper.set_model_props(model, metadata | {"spanwatch.sha256": "0" * DIGEST_CHARACTERS})
        content: bytes = model.SerializeToString()
        return content[:-DIGEST_CHARACTERS] + digest_of(content).encode()
