"""Metrics, traces, logs, and the checks that `surefoot doctor` makes."""
