"""Matching and metrics: arrays in, numbers out."""
