"""Times a peer of the learned recipe on one thread. Each runs in an environment of its own.

Given a peer's name and a folder that ``benchmarks.learned`` filled, it saves ``<name>.npz`` there.
"""

import os
import sys
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np


def seconds_each(work, items):
    """The median of three passes, after a first call that is not counted."""
    work(items[0])
    passes = []
    for _ in range(3):
        start = time.perf_counter()
        for item in items:
            work(item)
        passes.append(time.perf_counter() - start)
    return np.median(passes) / len(items)


def pytorch(folder):
    """The network as transformers runs it, and vocat 0.1.0, which is built on that."""
    import torch
    from transformers import Dinov2Model

    import vocat

    torch.set_num_threads(1)
    network = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()

    def tokens(pixels):
        with torch.inference_mode():
            batch = torch.from_numpy(pixels).permute(2, 0, 1)[None]
            return network(pixel_values=batch).last_hidden_state[0].numpy()

    inputs = list(np.load(folder / "pixels.npz").values())
    model = vocat.load_model(Path(__file__).parents[1] / "tests/data/v1-learned.vocat")
    return {
        "version": version("torch"),
        "seconds": seconds_each(tokens, inputs),
        "tokens": np.vstack([tokens(pixels) for pixels in inputs]),
        "labelling": seconds_each(model.predict, [sorted(folder.glob("*.jpg"))]) / len(inputs),
    }


def onnxruntime(folder):
    """vocat's own layers with 8-bit weights. It is spared the embedding and the last norm."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime as runtime
    from onnxruntime.quantization import quantize_dynamic

    options, layers = runtime.SessionOptions(), []
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    for path in sorted(folder.glob("*.onnx")):
        quantize_dynamic(path, path.with_suffix(".int8"), per_channel=True)
        layers.append(runtime.InferenceSession(path.with_suffix(".int8").read_bytes(), options))

    def tokens(states):
        for layer in layers:
            states = layer.run(None, {"tokens": states[None]})[0][0]
        return states

    inputs = list(np.load(folder / "embedded.npz").values())
    return {
        "version": version("onnxruntime"),
        "seconds": seconds_each(tokens, inputs),
        "tokens": np.vstack([tokens(states) for states in inputs]),
    }


if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    np.savez(folder / name, **{"pytorch": pytorch, "onnxruntime": onnxruntime}[name](folder))
