"""The default executor, on Ray.

`executor` runs in the coordinator's process, and `remote` in Ray's workers. `cluster` joins a cluster, or starts a
private Ray with the help of `embedded`.
"""

import os

# Under `uv run`, Ray would upload the current folder. It reads this switch once, when it is imported.
os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
