"""SavedModels for TF Serving, and a client for them. It needs the extra named `serving`."""

import importlib
import importlib.util
import sys
from typing import Any

__all__ = ["Client", "InvalidRows", "ServerError", "export_recovery", "export_sparse"]


def _import_client() -> Any:
    """`import ldamp_tf` must load TensorFlow, to register its layers. The client must not.

    So it takes what it needs of `ldamp_tf` from a package whose `__init__` has not run.
    """
    if "ldamp_tf" in sys.modules:
        return importlib.import_module("export.client")
    spec = importlib.util.find_spec("ldamp_tf")
    assert spec
    sys.modules["ldamp_tf"] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module("export.client")
    finally:
        del sys.modules["ldamp_tf"]


_client = _import_client()
Client, InvalidRows, ServerError = _client.Client, _client.InvalidRows, _client.ServerError


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'export' has no attribute {name!r}")
    return getattr(importlib.import_module("export.saved_model"), name)
