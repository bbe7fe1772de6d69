"""The SQL database that keeps every run, in SQLite or PostgreSQL. No other package holds any SQL.

A run's coordinator passes records to its `Writer`, which holds the run's lock and commits them together. `rows` turns
each record into a row of a table in `schema`, and back. `Store` creates and finds runs, loads a whole run as a `Ledger`
for resuming, and hands out a `RunReader` (in `queries`) for reports that need only a few rows.
"""
