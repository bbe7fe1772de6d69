"""Decides what a model is asked next and what it is shown, and records what it answers.

`ideation.Ideation` is the entry. `inventor` and `implementer` each offer the next *assignment*: a prompt, and what
to do with its reply. `findings` chooses the results for that prompt, `accounts` and `examples` word them, and `calls`
fits it to the budget. `lessons` keeps what the model concludes from them.
`patience` gives up on a model whose replies are useless. `custom` calls a user's operators in a model's place.

Before an idea is executed, `screen` and `repeats` drop it if it is nothing new, and `triage` lets the proxy rank it.
Before others build on it, `auditor` has a model check its diff against the rules, and `flags` acts on the verdict.
"""
