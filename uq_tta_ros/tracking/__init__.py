"""Identities and motion. `tracker.py` is the method, and `scene.py` feeds it from messages in any order."""
