"""Executes one job: a fresh copy, the command or function, the judge if there is one, and the score."""

import fcntl
import shutil
import socket
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from evolve.core.jobs import Interim, Job, Outcome
from evolve.core.text import one_line
from evolve.errors import InputError
from evolve.evaluators.execution import diagnosis, hints
from evolve.evaluators.execution.capture import Capture, ReportingTail, Tail
from evolve.evaluators.execution.hints import PORT_IN_USE
from evolve.evaluators.execution.pipelines import Pipelines
from evolve.evaluators.execution.relay import Ask, Relay
from evolve.evaluators.execution.runner import Role, Runner, landlock_version, runner_for
from evolve.evaluators.execution.secrets import Secrets
from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.watch import Watch
from evolve.evaluators.execution.workspace import MAX_KEPT_BYTES, kept_files
from evolve.evaluators.sandbox.protocol import Exit, FunctionCall
from evolve.evaluators.scores import results
from evolve.evaluators.scores.scorer import Scorer
from evolve.evaluators.stopping.monitor import Monitor
from evolve.task.spec import PASSED_FUNCTION

# A disk with fewer bytes free counts as full. An execution that wrote fewer bytes is not blamed for filling it.
_FULL_DISK = 16 * 2**20


def isolation() -> str:
    """How executions are confined on this node: such as "landlock-6+seccomp", or "none"."""
    abi = landlock_version()
    return f"landlock-{abi}+seccomp" if abi else "none"


def execute(
    site: Site, job: Job, on_output: Callable[[Interim], None] | None = None, ask: Ask | None = None
) -> Outcome:
    """Run one job and return its outcome, whatever the candidate does. Several threads may call this at once.

    The status "lost" means that the node failed, not the candidate. While a long job runs, `on_output` gets the end of
    its output and its curve, at most every two seconds. `ask` makes the calls that the job has an allowance for.
    """
    started_at, tail = time.time(), ReportingTail(on_output, site.spec.fitness) if on_output else Tail()
    relay = Relay(job.allowance, ask) if job.allowance and ask else None
    try:
        with runner_for(site) as runner:
            if site.spec.sandbox.network:
                outcome = _taking_turns(runner, job, tail, relay)
            else:
                outcome = _Execution(runner, job, tail, relay).run()
    except InputError as error:
        outcome = Outcome("lost", reason=str(error))
    except OSError as error:
        outcome = Outcome("lost", reason=f"The node could not run the execution: {one_line(str(error), 300)}.")
    outcome = relay.conclude(outcome) if relay else outcome
    return replace(outcome, output=str(tail), started_at=started_at, node=socket.gethostname(), isolation=isolation())


def _taking_turns(runner: Runner, job: Job, tail: Tail, relay: Relay | None) -> Outcome:
    """Run a job that has the network open, and so shares the node's ports with other executions.

    If it fails because its port is taken, it runs once more while no other execution of the task does.
    """
    with open(runner.site.folder.parent / "ports", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        outcome = _Execution(runner, job, tail, relay).run()
        if outcome.status != "failed" or not PORT_IN_USE.search(str(tail)):
            return outcome
        runner.clear()
        fcntl.flock(lock, fcntl.LOCK_UN)
        fcntl.flock(lock, fcntl.LOCK_EX)
        tail.add(b"\n[evolve] a port was taken, so this starts again alone; --workers 1 would spare that\n")
        return _Execution(runner, job, tail, relay).run()


class _Execution:
    def __init__(self, runner: Runner, job: Job, tail: Tail, relay: Relay | None) -> None:
        self._runner, self._job, self._tail, self._relay = runner, job, tail, relay
        self._fitness = fitness = runner.site.spec.fitness
        self._stage = next((stage for stage in fitness.stages if stage.name == job.stage), None)
        self._timeout = (self._stage and self._stage.timeout) or fitness.timeout
        self._secrets = Secrets(job.variables)
        self._scorer = Scorer(fitness, job, self._secrets)
        self._seconds = self._cpu_seconds = 0.0

    def run(self) -> Outcome:
        runner, job, program = self._runner, self._job, self._program()
        runner.template.build(runner.area, job.snapshot, seed=job.seed)
        with closing(Watch()) as watch:
            if job.watch:
                watch.start(runner.area.task, job.snapshot.files)
            outcome = self._process("candidate", program)
            unread = watch.unread()
        kept = self._keep() if job.keep and outcome.status == "ok" else {}
        if self._fitness.judge and outcome.status == "ok":
            runner.area.root.rename(runner.used.root)
            withheld = runner.handover.build(runner.used, runner.area, job.snapshot, job.seed)
            self._remark("the judge does not get the command's version of", withheld)
            outcome = self._process("judge", self._fitness.judge)
        return replace(outcome, seconds=self._seconds, cpu_seconds=self._cpu_seconds, kept=kept, unread=unread)

    def _program(self) -> str | FunctionCall:
        fitness, job = self._fitness, self._job
        if job.stage is not None or job.purpose == "held-out":
            program = self._stage.command if self._stage else None if job.stage else fitness.held_out
        elif fitness.function == PASSED_FUNCTION:
            return FunctionCall(self._runner.site.functions["fitness"], job.seed)
        elif fitness.function:
            return FunctionCall(fitness.function, job.seed, fitness.program)
        else:
            program = fitness.command
        if program is None:
            raise InputError(f"The task has no command for {job.stage or job.purpose!r} executions.")
        return program

    def _process(self, role: Role, program: str | FunctionCall) -> Outcome:
        """Run the candidate or the judge in the time that remains, and read its score unless a judge is to follow."""
        runner, fitness = self._runner, self._fitness
        who = "judge" if role == "judge" else "command" if isinstance(program, str) else "function"
        gives_score = role == "judge" or not fitness.judge
        if gives_score:
            results.discard(runner.area, fitness.results)
        pipelines = Pipelines(program, runner.area.root / "pipelines") if isinstance(program, str) else None
        monitor = Monitor(self._job.cutoffs, fitness) if self._job.cutoffs else None
        wanted = self._scorer.wanted if gives_score else ()
        capture = Capture(self._tail, self._secrets, wanted, fitness.patterns, monitor)
        ending = self._run(role, pipelines.command if pipelines else program, capture)
        readings = capture.finish()
        if self._relay and self._relay.void:
            return self._relay.void
        # A process that ended before the order to stop reached it keeps its own outcome.
        if monitor and monitor.stopped and ending.exceeded == "cutoff":
            return monitor.stopped
        inside = pipelines.failure(capture.errors()) if pipelines and not ending.exceeded else None
        if inside:
            ending = ending._replace(code=inside.code)
        part = inside.program if inside else ""
        if reason := diagnosis.failure(runner, who, ending, capture.complaints(), self._timeout, part):
            return replace(self._failed(ending, reason), curve=self._scorer.curve(readings))
        if not gives_score:
            return Outcome("ok")
        if pipelines:
            return self._scorer.of_command(who, readings, runner.area, capture.text())
        outcome = self._scorer.of_function(readings, capture.result)
        if outcome.reason and fitness.program:  # such an evaluator returns its errors, and does not raise them
            hint = hints.for_failure(runner, who, outcome.reason, f"{capture.complaints()}\n{outcome.feedback}")
            return replace(outcome, reason=outcome.reason + hint)
        return outcome

    def _run(self, role: Role, program: str | FunctionCall, capture: Capture) -> Exit:
        job, start = self._job, time.monotonic()
        variables = {**job.variables, "EVOLVE_SEED": str(job.seed)}
        if stage := job.stage or (job.purpose == "held-out" and job.purpose):
            variables["EVOLVE_STAGE"] = stage
        ending = self._runner.run(role, program, variables, self._timeout - self._seconds, capture, self._relay)
        self._seconds += time.monotonic() - start
        self._cpu_seconds += ending.cpu_seconds
        return ending

    def _failed(self, ending: Exit, reason: str) -> Outcome:
        if ending.exceeded == "time":
            return Outcome("timeout", reason=reason)
        if ending.written < _FULL_DISK and shutil.disk_usage(self._runner.area.root).free < _FULL_DISK:
            return Outcome("lost", reason=f"The node's disk is full. {reason}")
        return Outcome("failed", reason=reason)

    def _keep(self) -> dict[str, bytes]:
        kept, left = kept_files(self._runner.area, self._fitness.keep)
        self._remark(f"kept files may take {MAX_KEPT_BYTES // 2**20} MiB in all; not kept:", left)
        # Files with a hard-coded seed are not kept, because this execution's seed was written into its copy of them.
        seeded = {seed.path for seed in self._fitness.fixed_seeds}
        return {self._secrets.blank(path): self._secrets.mask(kept[path]) for path in kept if path not in seeded}

    def _remark(self, text: str, paths: list[str]) -> None:
        if paths:
            self._tail.add(f"\n[evolve] {text} {one_line(self._secrets.blank(', '.join(paths[:20])), 300)}\n".encode())
