"""Starts the real node and plays frames to it, for the demo, live replays, timings and tests."""
