"""Models that run in the worker, through transformers. Torch is imported only to run one."""
