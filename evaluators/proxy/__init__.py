"""Predicts what an idea will do before it runs.

`experience` lists the run's earlier ideas with their results, and `words` compares their texts. `model` learns
from those, and gives a new idea an `Estimate` of its effect and of its chance of failing. `trust` compares stored
predictions with what then happened, to decide whether the proxy may influence which ideas run. `ranks` holds the rank
statistics that they share.
"""
