"""A vision transformer (Dosovitskiy et al., 2021) on OpenCV's network engine.

The weights have the names that Hugging Face gives DINOv2's. Each layer is a graph of its own that
takes any number of tokens. Threads pass through the layers one behind another, so they share a few
copies of each. Where the processor suits it, ``IntegerLayer`` does a layer's work instead.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
lazy from onnx import numpy_helper, parser

from vocat.features.descriptors.integer_layer import IntegerLayer
from vocat.runtime.parallel import serial_libraries
from vocat.runtime.simd import has_feature

Tokens = NDArray[np.float32]
Weights = dict[str, NDArray[np.float32]]

PATCH, WIDTH, HEADS, LAYERS = 14, 384, 6, 12
_EPSILON = 1e-6
_COPIES = 4  # Of a layer, at most. This bounds the memory on a machine with many cores.
_LAYER = f"""
<ir_version: 9, opset_import: ["": 20]>
layer (float[1, N, {WIDTH}] tokens) => (float[1, N, {WIDTH}] result) {{
    normal = LayerNormalization <epsilon = {_EPSILON:f}> (tokens, norm1_weight, norm1_bias)
    query_product = MatMul (normal, query_weight)
    query = Add (query_product, query_bias)
    key_product = MatMul (normal, key_weight)
    key = Add (key_product, key_bias)
    value_product = MatMul (normal, value_weight)
    value = Add (value_product, value_bias)
    query_heads = Reshape (query, split)
    key_heads = Reshape (key, split)
    value_heads = Reshape (value, split)
    queries = Transpose <perm = [0, 2, 1, 3]> (query_heads)
    keys = Transpose <perm = [0, 2, 3, 1]> (key_heads)
    values = Transpose <perm = [0, 2, 1, 3]> (value_heads)
    likeness = MatMul (queries, keys)
    attention = Softmax <axis = -1> (likeness)
    gathered = MatMul (attention, values)
    by_token = Transpose <perm = [0, 2, 1, 3]> (gathered)
    joined = Reshape (by_token, join)
    dense_product = MatMul (joined, dense_weight)
    dense = Add (dense_product, dense_bias)
    attended = Add (tokens, dense)
    again = LayerNormalization <epsilon = {_EPSILON:f}> (attended, norm2_weight, norm2_bias)
    fc1_product = MatMul (again, fc1_weight)
    fc1 = Add (fc1_product, fc1_bias)
    hidden = Gelu (fc1)
    fc2_product = MatMul (hidden, fc2_weight)
    fc2 = Add (fc2_product, fc2_bias)
    result = Add (attended, fc2)
}}
"""


class Transformer:
    """``finish(layer_11(... layer_0(embed(pixels))))``. The first token is the whole image's."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._positions = lru_cache(16)(self._resampled_positions)  # Shapes repeat.
        self.layers = [Layer(weights, number) for number in range(LAYERS)]
        self._quickest: list[Callable[[Tokens], Tokens]] = [
            IntegerLayer(layer.folded(), HEADS, _EPSILON) if has_feature("avx2") else layer
            for layer in self.layers
        ]

    def __call__(self, pixels: NDArray[np.float32]) -> Tokens:
        return self.after(pixels, LAYERS)[0]

    def after(self, pixels: NDArray[np.float32], *depths: int) -> list[Tokens]:
        """The finished tokens after each of these numbers of layers, which are in rising order."""
        finished = []
        with serial_libraries():
            tokens = self.embed(pixels)
            for depth, layer in enumerate(self._quickest, 1):
                tokens = layer(tokens)
                if depth in depths:
                    finished.append(self.finish(tokens))
        return finished

    def embed(self, pixels: NDArray[np.float32]) -> Tokens:
        """A token for each patch, row by row. The sides are whole numbers of patches."""
        rows, columns = (side // PATCH for side in pixels.shape[:2])
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
        projection = "embeddings.patch_embeddings.projection"
        weight, bias = self.weights[f"{projection}.weight"], self.weights[f"{projection}.bias"]
        tokens = patches.reshape(rows * columns, -1) @ weight.reshape(WIDTH, -1).T + bias
        positions = self._positions(rows, columns)
        return np.vstack([self.weights["embeddings.cls_token"][0], tokens]) + positions

    def _resampled_positions(self, rows: int, columns: int) -> Tokens:
        positions = self.weights["embeddings.position_embeddings"][0]
        side = round(len(positions) ** 0.5)
        grid = positions[1:].reshape(side, side, WIDTH)
        down, across = _bicubic(side, rows), _bicubic(side, columns)
        return np.vstack([positions[0], (across @ np.tensordot(down, grid, 1)).reshape(-1, WIDTH)])

    def finish(self, tokens: Tokens) -> Tokens:
        return self.normalise(tokens, "layernorm")

    def normalise(self, tokens: Tokens, name: str) -> Tokens:
        """The layer normalisation whose weights have this name."""
        centred = tokens - tokens.mean(axis=1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=1, keepdims=True) + _EPSILON)
        return centred * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


class Layer:
    """Attention, then a perceptron. Any thread may call it."""

    def __init__(self, weights: Weights, number: int) -> None:
        prefix = f"encoder.layer.{number}."
        self.weights = {
            "_".join(name.split(".")[-2:]): array
            for name, array in weights.items()
            if name.startswith(prefix)
        }
        self._idle: list[Any] = []
        self._places = threading.Semaphore(_COPIES)

    def __call__(self, tokens: Tokens) -> Tokens:
        with self._engine() as engine:
            engine.setInput(tokens[None])
            return np.array(engine.forward()[0])

    def attention(self, tokens: Tokens) -> Tokens:
        """(heads, tokens, tokens): the share of its attention that each token gives each other."""
        engine = _engine_for(self.graph("attention"))
        engine.setInput(tokens[None])
        return np.array(engine.forward()[0])

    def folded(self) -> Weights:
        """The weights as factors on the right, with the layer's constant scales folded in."""
        arrays = dict(self.weights)
        factors: dict[str, Any] = {
            "query": np.float32((WIDTH // HEADS) ** -0.5),
            "dense": arrays.pop("layer_scale1_lambda1"),
            "fc2": arrays.pop("layer_scale2_lambda1"),
        }
        for name in ("query", "key", "value", "dense", "fc1", "fc2"):
            arrays[f"{name}_weight"] = arrays[f"{name}_weight"].T * factors.get(name, 1)
            arrays[f"{name}_bias"] = arrays[f"{name}_bias"] * factors.get(name, 1)
        return arrays

    def graph(self, output: str = "result") -> bytes:
        """The layer as an ONNX model, as far as the value with this name."""
        arrays: dict[str, NDArray[Any]] = self.folded()
        arrays["split"] = np.array([1, -1, HEADS, WIDTH // HEADS], np.int64)
        arrays["join"] = np.array([1, -1, WIDTH], np.int64)
        model = parser.parse_model(_LAYER)
        model.graph.initializer.extend(map(numpy_helper.from_array, arrays.values(), arrays))
        if output != "result":
            last = [node.output[0] for node in model.graph.node].index(output)
            del model.graph.node[last + 1 :]
            model.graph.output[0].name = output
            model.graph.output[0].type.tensor_type.ClearField("shape")
        return bytes(model.SerializeToString())

    @contextmanager
    def _engine(self) -> Iterator[Any]:
        """An engine serves one thread at a time."""
        with self._places:
            try:
                engine = self._idle.pop()
            except IndexError:
                engine = _engine_for(self.graph())
            yield engine
            self._idle.append(engine)


def _engine_for(graph: bytes) -> Any:
    return cv2.dnn.readNetFromONNX(np.frombuffer(graph, np.uint8))


def _bicubic(length: int, new_length: int) -> NDArray[np.float32]:
    """The matrix that resamples a line."""
    identity = np.eye(length, dtype=np.float32)
    return cv2.resize(identity, (length, new_length), interpolation=cv2.INTER_CUBIC)
