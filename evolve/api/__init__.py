"""What the command line and Python callers can do, with a module for each group of commands.

A function here takes plain arguments, such as a run's name and a database URL. It checks them, opens the task or the
store, and hands the work to `loop`, `reports`, `export` or `study`. A command's result comes back as the dicts and
lists that `--json` prints, and bad input raises `InputError`. docs/python.md lists the names that are public.
"""
