"""Decides what to execute next, and what the results mean. It reads the ledger and never writes to it.

`search.Search` is the entry. It moves through the phases, and yields `proposals` for the loop to record.

A result reaches it like this: `evidence` tallies the scores, `refit` fits the surrogate to them, and `population`
ranks the candidates. One of the `strategies` then proposes a new idea's first execution (`trials`), a repeat
(`probes`), or a child: `offspring` makes many genomes, `acquisition` rates them, and `breeder` picks one.

At the end, `closing` has `pruning` drop the idle ideas and `confirmation` test what is left, in one of the `designs`.
`credit` and `shares` estimate what each idea added, and `ablation` measures that.
The numbers that tune these decisions are in `config`. The surrogate, screening and early stopping are in `evaluators`,
and each has its own at the top of its module.
"""
