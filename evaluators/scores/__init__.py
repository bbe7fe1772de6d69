"""Reads an execution's metrics from what it prints, writes or returns.

A *report* is one place where a metric was given: a line, a cell or a key. `numbers` reads a report's value and unit.
`lines` finds reports by a metric's name, `patterns` by the task's regular expression, and `results` in a file.
`stream` follows a process's output and sorts its reports into `series`, of which `readings` picks the one that counts.
Where none does, `advice` says what to put in the task file.
"""
