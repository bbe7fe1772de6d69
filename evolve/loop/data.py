"""Keeps a run from mixing scores that were measured on different data."""

from evolve.core.pace import announced
from evolve.core.settings import Settings
from evolve.errors import InputError
from evolve.loop.state import RunState
from evolve.task.fingerprint import fingerprints


def check_data(state: RunState, settings: Settings, allow_changed: bool = False) -> None:
    """Raise `InputError` if the data is not what the run's scores were measured on. Else note what it is now."""
    now, changes = _look(state, settings)
    if changes and not allow_changed:
        raise InputError(
            f"{changes} New scores could not be compared with the run's earlier ones, so nothing was executed. Put the "
            f"data back, or start a new run with --from {state.run.name}. To go on all the same, add "
            "--allow-changed-data."
        )
    if changes:
        state.warn(
            f"{changes} It went on all the same after {len(state.ledger.finished)} executions, so its scores are mixed."
        )
    state.update(fingerprints=now)


def warn_if_data_changed(state: RunState) -> None:
    if changes := _look(state, state.run.settings)[1]:
        state.warn(f"{changes} That happened while it ran, so its scores may be mixed.")
        state.save()


def _look(state: RunState, settings: Settings) -> tuple[dict[str, str | None], str]:
    """The fingerprints, and a sentence for each path that differs."""
    run = state.run
    if not run.spec.data or run.spec.fitness.manual:
        return {}, ""
    with announced("Taking a fingerprint of the data"):
        now = fingerprints(state.task.origin, run.spec)
    if not any(execution.status == "ok" for execution in state.ledger.finished):
        return now, ""
    changes = []
    for name, fingerprint in now.items():
        # A run of an older format has no fingerprints, and on a cluster its data may lie on the nodes alone.
        earlier = run.fingerprints.get(name, fingerprint or (None if settings.address else "unknown"))
        if fingerprint != earlier and earlier is not None:
            fate = (
                "has changed"
                if fingerprint
                else f"is gone from {state.task.origin}"
                if name[0] not in "/~"
                else "is gone"
            )
            changes.append(f"The run's data, {name!r}, {fate}.")
    return now, " ".join(changes)
