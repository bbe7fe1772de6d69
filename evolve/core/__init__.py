"""The values that all other packages share. Nothing here knows of Ray, SQL or a model's server.

A run is a set of frozen `records`. The `ledger` holds them and decides which changes are allowed, and a `view` of it
can only be read. `settings`, `budget` and `phase` say what a run may spend and how far it is. `jobs` are what goes to
an executor and comes back. A `snapshot` is one version of the editable files; `diff`, `patch` and `merge` work on it.
"""
