"""Hands a candidate's code back to the user, as a task folder or a git branch. Nothing existing is overwritten.

`program` reads the candidate, its ideas and the evidence for it from the store into one `Exported`. `folder` writes
that as files. For a branch, `commits` splits it into one commit for each idea, and `branch` merges each of them onto
HEAD through `git`. A patch needs only the two snapshots, so `evolve.api.export` writes it directly.
"""
