"""Turns a `Job` into an `Outcome`, by running one candidate on this node.

`site.prepare` unpacks and sets up the task once on each node, which gives a `Site`. `execute.execute` borrows that
site's `Runner`, builds a copy of the task with the candidate's files (`workspace`), and runs the command or function in
the sandbox, with the paths that `access` allows. `capture` collects the output with its secrets blanked. If the task
has a judge, the judge then runs on a second copy (`judge`). The outcome holds the metrics, or a reason for the failure
that `diagnosis` and `hints` put into words.
"""
