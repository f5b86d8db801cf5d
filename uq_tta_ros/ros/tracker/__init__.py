"""The node `uq_tta_tracker`. It imports no PyTorch."""
