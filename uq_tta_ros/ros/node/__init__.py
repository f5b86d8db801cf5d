"""The detector's node."""
