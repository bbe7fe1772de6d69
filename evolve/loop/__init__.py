"""Runs the loop, and records what happens in it. Start reading at `loop.py`.

A planner's proposals become executions in `schedule`, and those become jobs in `dispatch`. `supply` brings new ideas.
In a search, `losses` extends the schedule so that a broken worker costs no idea its execution.
A `coordinator` surrounds the loop: it saves the run's `state`, reads its `inbox` and watches the workers.
`searching` extends it with the cap on time.

`drive` puts these together for a search or an ablation, `check` for a dry run, and `manual` for experiments by hand.
"""
