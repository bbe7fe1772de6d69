"""Calls to a model on any OpenAI-compatible server."""
