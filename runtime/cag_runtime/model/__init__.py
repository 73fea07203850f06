"""A model as it is stored: the manifest, its checks, and loading."""
