"""A task: its `evolve.toml`, its files and its starter ideas.

`load` reads the user's folder, checks the task file against `spec`, and packs the `files` into a `task.Task`, which a
run stores and sends to its workers. `starters` reads the ideas that come with it.

`evolve init` goes the other way. `survey` reads a folder that has no task file, `other_tools`, `autoresearch` and
`guess` each try to recognise it, and `draft` writes down what they found.
"""
