"""Making a calibration from labelled frames."""
