"""SavedModels for TF Serving, and a client for them. It needs the extra named `serving`."""

from ldamp_tf.core import startup

if not startup.IN_BINARY:
    from export.client import Client, ServerError
    from export.saved_model import export_recovery, export_sparse

__all__ = ["Client", "ServerError", "export_recovery", "export_sparse"]
