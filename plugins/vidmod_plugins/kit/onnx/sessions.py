"""Loading a model into ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vidmod_plugins.kit.environment import switched_on
from vidmod_plugins.kit.onnx.providers import NO_TELEMETRY, Provider, thread_count

_CPU = "CPUExecutionProvider"


def open_session(model: bytes | Path, providers: Sequence[Provider] = ()) -> Any:
    """Return a session that any thread may run. The CPU runs what `providers` do not."""
    with switched_on(NO_TELEMETRY):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        # Work comes in bursts between stretches of decoding, and idle threads would spin.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        return onnxruntime.InferenceSession(model, options, [*providers, _CPU])
