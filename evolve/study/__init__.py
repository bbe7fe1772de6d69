"""Studies how well ideas can be judged before they run. Nothing here takes part in a search.

For the ideation-execution gap, ratings come from a table (`review_table`), from blind reviews (`blind`, `model_review`)
or from a run's own `forecasts`. `gap` compares those made before execution with those made after, and `plot` draws the
result. For the proxy, `logs` reads other tools' logs as trials, `proxy_check` tests the proxy on them, and `dataset`
turns a run's ideas and outcomes into training data.
"""
