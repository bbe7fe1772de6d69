"""The `evolve` command: its options, and how results look on a terminal.

`main` registers the subcommands. Each passes its arguments to `evolve.api`, and prints the result as JSON or as text
for people. `main` turns an `EvolveError` into a message and an exit status. Subcommands import the API only when they
run, so that `evolve --help` starts quickly.
"""
