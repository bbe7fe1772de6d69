"""What scores candidates, by executing them or by predicting their scores.

A candidate's real score comes from `execution`, which runs it inside `sandbox` and has `scores` read the metrics from
what it printed or wrote. The other parts learn from those scores, to decide what is worth executing next. `surrogate`
predicts the score of a combination of ideas, on the scale that `warp` chooses. `proxy` predicts what a new idea will
do, and `screening` says whether a cheap stage agrees with the full score. `stopping` ends an execution whose curve
is hopeless.
"""
