"""Runs executions and model calls on Ray. Workers take and return plain values."""
