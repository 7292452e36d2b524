"""The runtimes that Siftwell is measured against, running a bundle's own weights."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

from siftwell.models.network import Network

Rows = list[NDArray[np.int32]]
Batch = tuple[NDArray[np.int64], dict[str, NDArray[np.int32]]]


def pool(network: Network, states: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    """Logits from padded states [steps, rows, width]."""
    padding = torch.arange(len(states))[:, None, None] >= lengths[None, :, None]
    weights = network.attention(states).masked_fill(padding, -torch.inf).softmax(dim=0)
    logits: torch.Tensor = network.head((weights * states).sum(dim=0))
    return logits


def textbook_logits(network: Network, batch: Rows) -> torch.Tensor:
    """One unsorted batch through `nn.LSTM`, packed."""
    lengths = torch.tensor([len(row) for row in batch])
    vectors = network.embedding(pad_sequence([torch.from_numpy(row) for row in batch]))
    states, _ = network.recurrent(pack_padded_sequence(vectors, lengths, enforce_sorted=False))
    return pool(network, pad_packed_sequence(states)[0], lengths)


@torch.inference_mode()
def textbook_loop(network: Network, rows: Rows) -> torch.Tensor:
    batches = (rows[first : first + 64] for first in range(0, len(rows), 64))
    return torch.cat([textbook_logits(network, batch) for batch in batches])


class OnnxLstm:
    """The embedding and LSTM layers in ONNX Runtime, as float32 or dynamic int8, on one thread."""

    def __init__(self, network: Network, precision: str) -> None:
        self._network = network
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        graph = _quantised(_graph(network)) if precision == "int8" else _graph(network)
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

    def states(self, batches: list[Batch]) -> Iterator[NDArray[np.float32]]:
        return (self._session.run(None, inputs)[0] for _, inputs in batches)

    def logits(self, batches: list[Batch]) -> torch.Tensor:
        pooled = [
            pool(self._network, torch.from_numpy(states), torch.from_numpy(inputs["lengths"]))
            for states, (_, inputs) in zip(self.states(batches), batches, strict=True)
        ]
        return torch.cat(pooled)[np.argsort(np.concatenate([rows for rows, _ in batches]))]


def sorted_batches(rows: Rows, size: int) -> list[Batch]:
    lengths = np.array([len(row) for row in rows], np.int32)
    order = np.argsort(-lengths, kind="stable")
    batches = []
    for chosen in np.split(order, range(size, len(rows), size)):
        ids = pad_sequence([torch.from_numpy(rows[row]) for row in chosen]).numpy()
        batches.append((chosen, {"ids": ids, "lengths": lengths[chosen]}))
    return batches


def _quantised(graph: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        quantize_dynamic(
            graph,
            path := Path(folder, "int8.onnx"),
            op_types_to_quantize=["LSTM"],
            weight_type=QuantType.QInt8,
            per_channel=True,
            # Its products saturate on a CPU without VNNI unless weights keep to seven bits.
            reduce_range=True,
        )
        quantised = onnx.load(path)
    if "DynamicQuantizeLSTM" not in {node.op_type for node in quantised.graph.node}:
        raise SystemExit("ONNX Runtime left the LSTM unquantised.")
    return quantised


def _graph(network: Network) -> onnx.ModelProto:
    units = network.settings.units
    constants = {
        "table": network.embedding.weight,
        "shape": torch.tensor([0, 0, -1]),
    }
    nodes = [helper.make_node("Gather", ["table", "ids"], ["x0"])]
    for layer in range(network.settings.layers):
        ways = [network.direction_weights(f"l{layer}{way}") for way in ("", "_reverse")]
        # ONNX orders the gates input, output, forget, cell.
        from_input, from_state, *biases = (
            torch.stack(pair).unflatten(1, (4, units))[:, [0, 3, 1, 2]].flatten(1, 2)
            for pair in zip(*ways, strict=True)
        )
        constants[f"w{layer}"] = from_input
        constants[f"r{layer}"] = from_state
        constants[f"b{layer}"] = torch.cat(biases, dim=1)
        inputs = [*(f"{name}{layer}" for name in "xwrb"), "lengths"]
        nodes += [
            helper.make_node(
                "LSTM", inputs, [f"y{layer}"], hidden_size=units, direction="bidirectional"
            ),
            helper.make_node("Transpose", [f"y{layer}"], [f"t{layer}"], perm=[0, 2, 1, 3]),
            helper.make_node("Reshape", [f"t{layer}", "shape"], [f"x{layer + 1}"]),
        ]
    declare = helper.make_tensor_value_info
    graph = helper.make_graph(
        nodes,
        "bilstm",
        [
            declare("ids", TensorProto.INT32, ["steps", "rows"]),
            declare("lengths", TensorProto.INT32, ["rows"]),
        ],
        [declare(nodes[-1].output[0], TensorProto.FLOAT, ["steps", "rows", 2 * units])],
        [numpy_helper.from_array(values.numpy(), name) for name, values in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
