"""Whole logs: running inputs through the detector, and scoring what it found."""
