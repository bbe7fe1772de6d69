"""Shapes stored runs into what people and programs read. Nothing here writes to a run or holds SQL.

Records come from the store's `RunReader`. `summary`, `listings`, `lineage`, `details` and `compare` turn them into
documents, the dicts that `--json` prints. `caveats` says what qualifies a verdict, `fates` what became of each idea,
and `activity` what is running. `wording`, `graph` and `columns` turn documents into sentences, trees and tables. The
`page` modules make the web page, from those documents and the run's whole ledger.
"""
