"""What makes candidates.

With a model: `invent` asks for ideas and reads the reply, and `implement` does the same for an idea's edit, with the
help of `edits/`. The wording of both is in `prompts/`. In the model's place, `agent` runs a coding agent and `custom`
a function of the user's.

Without one: `genome` describes a candidate by the ideas that it carries, `select` picks parents, `recombine` and
`tune` make children from their genomes, and `build` merges a child's code. `knobs` finds the numbers to tune.
"""
