"""Algorithms on numbered states: the trellis of a hidden chain, the long run, and the Kalman filter."""
