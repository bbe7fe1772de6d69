"""Early stopping: ends an execution whose curve is hopeless. docs/stopping.md states the rule.

In the coordinator, `rule` learns from the run's finished curves, and gives a job its `Cutoffs`. On the worker,
`monitor` reads the curve as it is printed, and says when it has fallen below one of them.
"""
