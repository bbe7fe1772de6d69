"""The names that `import evolve` offers. docs/python.md is their manual."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from evolve.api import launch, steer
from evolve.api.options import Options, StartOptions
from evolve.api.query import RunView
from evolve.api.report import report
from evolve.task.load import Function

Document = dict[str, Any]


class Run(RunView):
    """A stored run, finished or live, by its name. Methods return what the command of that name prints as JSON."""

    def resume(self, *, allow_changed_data: bool = False, **options: Unpack[Options]) -> Document:
        """Go on with the stored task and settings, apart from those given. `executions` is the new total."""
        launch.resume(self.name, options, db=self.db, allow_changed_data=allow_changed_data)
        return self.status()

    def ablate(
        self,
        ideas: Sequence[str] = (),
        *,
        executions: int | None = None,
        workers: int | None = None,
        allow_changed_data: bool = False,
    ) -> Document:
        """Take each of these ideas out of the winner, or by default each of its own, outside the run's cap."""
        launch.ablate(
            self.name,
            ideas=ideas,
            db=self.db,
            executions=executions,
            workers=workers,
            allow_changed_data=allow_changed_data,
        )
        return self.status()

    def report(self, to: str | Path) -> Document:
        return report(self.name, to, db=self.db)

    def add(
        self,
        text: str | None = None,
        *,
        file: str | Path | None = None,
        expected_gain: float | None = None,
        chance: float | None = None,
    ) -> Document:
        """Add an idea in words, or from a patch or a Markdown file. It is tried next."""
        return steer.add(self.name, text, file=file, expected_gain=expected_gain, chance=chance, db=self.db)

    def ban(self, idea: str) -> Document:
        """Ban an idea, by its id or title."""
        return steer.ban(self.name, idea, db=self.db)

    def clear(self, idea: str) -> Document:
        """Overrule the audit's flag on an idea, by its id or title."""
        return steer.clear(self.name, idea, db=self.db)

    def guide(self, text: str | None) -> Document:
        """Add guidance for the model. `None` clears it."""
        return steer.guide(self.name, text, db=self.db)

    def stop(self, *, now: bool = False) -> Document:
        """Ask a live run to confirm its best candidate and stop; with `now`, to stop at once."""
        return steer.stop(self.name, now=now, db=self.db)

    def ask(self) -> Document:
        """The next experiment for a person to carry out."""
        return steer.ask(self.name, db=self.db)

    def tell(
        self,
        execution: str,
        score: float | Mapping[str, float] | None = None,
        *,
        failed: str | None = None,
        note: str = "",
    ) -> Document:
        """Record the outcome of an experiment from `ask`: its score, or why it failed."""
        return steer.tell(self.name, execution, score, failed=failed, note=note, db=self.db)


def run(
    task: str | Path,
    *,
    name: str | None = None,
    db: str | None = None,
    start_from: str | None = None,
    fitness: Function | None = None,
    operators: Sequence[Function] = (),
    proxy: Function | None = None,
    **options: Unpack[StartOptions],
) -> Run:
    """Evolve the task in this folder, and return once the winner is confirmed.

    The options are those of `evolve run`. Functions given here take the place of the task file's.
    Raises `InputError` before anything is spent, and `RunError` if the run could not go on; it can then be resumed.
    """
    name = launch.start(
        task, options, fitness=fitness, operators=operators, proxy=proxy, name=name, db=db, start_from=start_from
    )
    return Run(name, db)


def check(
    task: str | Path, *, repeats: int = 4, fitness: Function | None = None, **options: Unpack[StartOptions]
) -> Document:
    """Try a task before a run, as `evolve check` does."""
    return launch.check(task, options, repeats, fitness)
