"""The default executor. `executor` runs in the coordinator, `remote` in Ray's workers, and `cluster` connects them."""
