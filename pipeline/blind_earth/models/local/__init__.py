"""Models that run in the worker, through transformers. Torch is imported only to run one."""

from blind_earth.models.local.model import LocalModel

__all__ = ["LocalModel"]
