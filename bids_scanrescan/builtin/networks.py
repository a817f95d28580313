"""Running the shipped networks."""

import os
from pathlib import Path
from typing import Any


def load_network(weights: Path) -> Any:
    """An ONNX Runtime session. It is not kept, since it holds on to its working memory."""
    # ONNX Runtime's wheels report their use over the network unless this is set before import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # which would allocate everything again for a second run
    return onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
