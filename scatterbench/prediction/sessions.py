"""Starts ONNX Runtime on the CPU, without torch and without telemetry."""

import os
from typing import Any


def open_session(model: bytes | str, threads: int, batch: int | None = None) -> Any:
    """With `batch`, the graph is optimised for that many frames, and takes no other number."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # Idle threads would otherwise keep spinning while the caller's own need the cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if batch:
        options.add_free_dimension_override_by_name("batch", batch)
    providers = ["CPUExecutionProvider"]
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
