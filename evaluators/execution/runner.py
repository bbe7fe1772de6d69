"""Runs sandboxed processes for a site. Runners are kept from one job to the next, because they are slow to set up."""

import atexit
import os
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Literal

from evolve.errors import InputError
from evolve.evaluators.execution.access import Access, Rules, hidden_beneath, locate
from evolve.evaluators.execution.capture import Capture
from evolve.evaluators.execution.endpoint import PORT, Endpoint
from evolve.evaluators.execution.interpreter import editable_installs, find_interpreter, own_environments
from evolve.evaluators.execution.judge import Handover
from evolve.evaluators.execution.preload import preloadable
from evolve.evaluators.execution.relay import Relay
from evolve.evaluators.execution.site import Site
from evolve.evaluators.execution.variables import clean_variables, gpu_variables, offline_variables
from evolve.evaluators.execution.workspace import Area, Template
from evolve.evaluators.sandbox import disk, landlock, syscalls
from evolve.evaluators.sandbox.client import StartError, Supervisor
from evolve.evaluators.sandbox.namespace import SHARED_MEMORY
from evolve.evaluators.sandbox.protocol import Confinement, Exit, FunctionCall, Launch, Limits, Setup

Role = Literal["candidate", "judge", "agent"]

_idle: list["Runner"] = []
_lock = threading.Lock()


def landlock_version() -> int:
    """The version of Landlock on this node, or 0 if executions cannot be confined here."""
    return landlock.version() if syscalls.SUPPORTED else 0


@contextmanager
def runner_for(site: Site) -> Iterator["Runner"]:
    """Lend a runner for the site, which nobody else uses until the block ends.

    Raises `InputError` if the task cannot run here, and `OSError` if the node fails.
    """
    abi = landlock_version()
    if site.spec.sandbox.required and not abi:
        raise InputError(
            "`[sandbox] required` is set, but this node cannot isolate executions: "
            "that needs Linux 5.13 or later with Landlock switched on, on x86-64 or 64-bit Arm."
        )
    with _lock:
        runner = next((runner for runner in _idle if runner.site == site), None)
        if runner:
            _idle.remove(runner)
    if runner is None:
        release()
        runner = Runner(site)
    try:
        yield runner
        runner.clear()
    except BaseException:
        runner.close()
        raise
    with _lock:
        _idle.append(runner)


@atexit.register
def release() -> None:
    """Close the idle runners, which ends their supervisors."""
    with _lock:
        while _idle:
            _idle.pop().close()


os.register_at_fork(after_in_child=_idle.clear)


class Runner:
    """Runs one process at a time. It holds a site's sandbox rules, the template of its copies and a live supervisor."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self.interpreter = find_interpreter(site)
        self.memory = int(site.spec.resources.memory or _node_memory() // 2)
        self._variables = clean_variables(site, self.interpreter)
        spec = site.spec
        names = spec.data + spec.sandbox.read + spec.sandbox.write
        hidden = {path for name in names for path in hidden_beneath(site, name)}
        self.environments = own_environments(site)
        interpreters = [self.interpreter, *self.environments.values()]
        self.template = Template(site, hidden, {name: locate(site, name) for name in self.environments})
        access = Access(site, interpreters, self._variables, hidden)
        self._rules: dict[Role, Rules] = {
            "candidate": access.rules(),
            "judge": access.rules(judge=True) if spec.fitness.judge else (),
            "agent": access.rules(write=False),
        }
        self._supervisor = self._start(names)
        self.has_loopback = self._supervisor.has_loopback
        self.area = Area(self._supervisor.scratch / "run")
        self.used = Area(self._supervisor.scratch / "used")  # where the command's area goes while the judge runs
        self._programs = self._supervisor.scratch / "bin"
        self._name_interpreter()
        self._own_variables = offline_variables(site, self.environments)
        # An editable install points to the user's folder, where edits have no effect. The copy takes its place.
        if folders := editable_installs(site, interpreters):
            self._own_variables["PYTHONPATH"] = os.pathsep.join(str(self.area.task / name) for name in folders)

    @cached_property
    def handover(self) -> Handover:
        return Handover(self.site, self.template)

    def run(
        self,
        role: Role,
        program: str | FunctionCall,
        variables: Mapping[str, str],
        seconds: float,
        out: Capture,
        relay: Relay | None = None,
        grants: Rules = (),
    ) -> Exit:
        """Run a command or a function call in `self.area`, which the caller has filled with `self.template.build`."""
        spec, area, abi = self.site.spec, self.area, landlock_version()
        rules = (*self._rules[role], *grants, (str(self._programs), landlock.READ), (str(area.root), landlock.WRITE))
        places = {"HOME": str(area.home), "TMPDIR": self._supervisor.short(area.temporary), "PWD": str(area.task)}
        memory = max(self.memory, _node_memory() // 2) if role == "agent" else self.memory
        order = Launch(
            program,
            str(area.root),
            str(area.task),
            {
                **self._variables,
                **(self._own_variables if role != "agent" else {}),
                **places,
                **gpu_variables(self.site),
                **variables,
            },
            Limits(seconds, memory, int(spec.resources.disk), disk.usage(str(area.root))),
            Confinement(abi, spec.sandbox.network or role == "agent", rules) if abi else None,
        )
        if relay:
            return self._run_with_endpoint(order, out, relay)
        return self._supervisor.run(order, spec.resources.output, out)

    def _run_with_endpoint(self, order: Launch, out: Capture, relay: Relay) -> Exit:
        with ExitStack() as stack:
            endpoint = Endpoint(relay, stack)
            if order.confinement is None or order.confinement.network:
                listener = socket.create_server(("127.0.0.1", 0), backlog=256)
                port = listener.getsockname()[1]
                endpoint.serve(listener)
            elif self.has_loopback:
                order, port = order._replace(port=PORT), PORT
            else:
                raise InputError(
                    "[fitness.model] is served on the execution's own loopback, but this node allows no network "
                    "namespaces. Allow them, or set `[sandbox] network = true`; the key stays hidden either way."
                )
            order = order._replace(variables=order.variables | endpoint.variables(port))
            limit = self.site.spec.resources.output
            return self._supervisor.run(order, limit, lambda *heard: out(*heard) or bool(relay.void), endpoint.serve)

    def clear(self) -> None:
        self.template.reset(self.area)
        disk.remove(str(self.used.root))

    def close(self) -> None:
        self._supervisor.close()

    def _start(self, names: tuple[str, ...]) -> Supervisor:
        site = self.site
        # A supervisor that calls no function needs no installed package, and starts sooner without `site`.
        python = [self.interpreter.executable] if site.spec.fitness.function else [sys.executable, "-S"]
        needed = [tempfile.gettempdir(), str(site.environment), *self.interpreter.prefixes, *names]
        shares_memory = any(locate(site, path).is_relative_to(SHARED_MEMORY) for path in needed)
        setup = Setup(preloadable(site, self.template), bool(landlock_version()), not shares_memory)
        try:
            return Supervisor(python, self._variables, setup)
        except StartError as error:
            raise InputError(
                f"The interpreter {python[0]} cannot call a fitness function, which needs Python 3.8 or later with "
                f"ctypes: {error}. Name another under `[environment] python`."
            ) from error

    def _name_interpreter(self) -> None:
        """Make `python` and `python3` on an execution's PATH start the task's interpreter.

        They are scripts, because Python that is started through a link from elsewhere misses its virtual environment.
        """
        self._programs.mkdir()
        executable = self.interpreter.executable
        for name in ("python", "python3"):
            found = shutil.which(name, path=self._variables["PATH"])
            if (
                not found
                or os.path.dirname(found) != os.path.dirname(executable)
                or not os.path.samefile(found, executable)
            ):
                (self._programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(executable)} "$@"\n')
                (self._programs / name).chmod(0o755)
        self._variables["PATH"] = f"{self._programs}{os.pathsep}{self._variables['PATH']}"


def _node_memory() -> int:
    """The machine's memory, or the container's if that is less."""
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            sizes.append(int(Path("/sys/fs/cgroup", limit).read_text()))
    return min(sizes)
