"""Answering a test case's steps from its recordings."""
