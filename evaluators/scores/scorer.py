"""Turns what a process that ended well has reported into its outcome: a score, or the reason why there is none."""

from evolve.core.jobs import Job, Outcome
from evolve.core.text import one_line, printable
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.execution.workspace import Area
from evolve.evaluators.sandbox.function import ERROR, FEEDBACK, plain_examples
from evolve.evaluators.scores import advice, results
from evolve.evaluators.scores.numbers import parse_json
from evolve.evaluators.scores.readings import Reading, Readings, returned
from evolve.task.spec import Fitness


class Scorer:
    def __init__(self, fitness: Fitness, job: Job, secrets: Secrets) -> None:
        self._fitness, self._secrets = fitness, secrets
        self._required = fitness.required[:1] if job.stage else fitness.required
        self._is_main = job.stage is None and job.purpose != "held-out"
        named = {name.casefold() for name in fitness.required}
        self.wanted = (*fitness.required, *(name for name in fitness.patterns if name.casefold() not in named))

    def of_command(self, who: str, readings: Readings, area: Area, output: str) -> Outcome:
        """A screening stage or the held-out check may print its score where the main command writes a file."""
        files = self._fitness.results
        try:
            absent = results.read(area, files, self.wanted, readings, self._secrets.blank) if files else []
        except results.Unreadable as error:
            return Outcome("failed", reason=f"The {who} {error}")
        if absent and self._is_main:
            reason = (
                f"The {who} did not write its results, {absent[0]!r}. A file from before the execution never counts."
            )
            return Outcome("failed", reason=reason)
        return self._outcome(who, readings, None if len(absent) < len(files) else output)

    def of_function(self, shown: Readings, result: bytes) -> Outcome:
        value = parse_json(result)
        if isinstance(value, float | dict):
            values = value if isinstance(value, dict) else {self.wanted[0]: value}
            outcome = self._outcome("function", returned(values, self.wanted, shown), None)
            error = values.get(ERROR) if self._fitness.program else None
            # OpenEvolve's evaluators catch every exception, and return its text beside a score of 0.
            if error and isinstance(error, str) and outcome.metrics.get(self.wanted[0]) == 0:
                reason = f"The function gave {self.wanted[0]} = 0 with an error: {one_line(error, 300)}"
                return Outcome("failed", reason=reason, feedback=outcome.feedback)
            return outcome
        if isinstance(value, str):
            return Outcome("failed", reason=f"The function returned {one_line(value, 80)}, not a number or a mapping.")
        return Outcome("failed", reason="The function exited with code 0 before it returned a score.")

    def curve(self, readings: Readings) -> tuple[float, ...]:
        first = readings.named.get(self.wanted[0])
        return first.curve if first else ()

    def _outcome(self, who: str, readings: Readings, output: str | None) -> Outcome:
        """`output` is what was printed, if that is where the metrics are looked for."""
        named = readings.named
        problems = (
            named[name].problem if name in named else self._absent(name, readings, output) for name in self._required
        )
        problem = next(filter(None, problems), None)
        found = {name: named[name] for name in self._required if name in named}
        examples = {one_line(name): each for name, each in plain_examples(readings.extras.examples).items()}
        return Outcome(
            "failed" if problem else "ok",
            readings.metrics(),
            problem and f"The {who} {problem}",
            feedback=readings.extras.feedback,
            forms={name: reading.form for name, reading in found.items() if reading.form},
            lines={name: reading.line for name, reading in found.items() if reading.line},
            curve=self.curve(readings),
            reports=named.get(self.wanted[0], Reading()).reports,
            examples={name: each["score"] for name, each in examples.items()},
            example_feedback={name: printable(each[FEEDBACK]) for name, each in examples.items() if each[FEEDBACK]},
        )

    def _absent(self, name: str, readings: Readings, output: str | None) -> str:
        fitness, seen = self._fitness, readings.metrics()
        if output is None:
            listed = advice.likeliest(name, seen)
            said = f" It said: {one_line(readings.extras.feedback, 300)}" if readings.extras.feedback else ""
            return f"gave no {name!r}; " + (
                f"the metrics seen were {listed}.{said}" if seen else f"no metric was seen.{said}"
            )
        pattern = next((text for key, text in fitness.patterns.items() if key.casefold() == name.casefold()), None)
        key = "maximize" if (name,) == fitness.maximize else "minimize" if (name,) == fitness.minimize else None
        start = f"printed nothing that the pattern for {name!r} matches." if pattern else f"gave no {name!r}."
        return start + advice.not_found(name, None if pattern else key, output)
