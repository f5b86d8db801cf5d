"""Labels, matching, metrics, fitting a calibration, the experiments and the report."""
