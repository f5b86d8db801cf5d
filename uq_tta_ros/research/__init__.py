"""The paper's experiments, the benchmark and its peers."""
