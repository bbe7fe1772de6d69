"""Reads the edits in a model's reply, and applies them to the content of a file.

`operators.implement` passes a reply through three steps. `blocks.scan` splits it into SEARCH/REPLACE blocks, whole
files and deletions. `substitute` applies a block or a whole file to the old bytes. `elisions.elision` then looks for a
note such as `# rest unchanged` in the place of code. Where the reply's meaning is in doubt, the result is an
`EditError` that tells the model what to mend.
"""
