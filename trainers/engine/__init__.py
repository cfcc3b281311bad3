"""The one training loop, its replicas and its work folder."""
