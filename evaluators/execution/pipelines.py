"""Notices a program that fails in the middle of a pipeline, whose exit status a shell throws away.

`set -o pipefail` would not do: `/bin/sh` may lack it, and it counts `yes | head` as a failure. Instead, each program
before a `|` is wrapped so that it logs its exit status, and whether the next program was still reading.
"""

import os
import re
import shlex
import signal
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SHELL_SIGNAL = 128  # a shell adds this to the signal that ended its command

_TOKEN = re.compile(
    r"""'[^']*'|\\.|`[^`]*`|\$\{[^}]*\}|\$\(\(.*?\)\)|\$\(|[<>][&|<]?|\|\||&&|[^\s'"`\\$<>|&;()]+|.""", re.S
)
_IN_QUOTES = re.compile(r"\\.|`[^`]*`|\$\(\(.*?\)\)|\$\(|.", re.DOTALL)
_CLOSERS = {"(": ")", "$(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done"}
_TESTS = ("if", "elif", "while", "until")
_FORGIVES = re.compile(r"\s*(?:true|:)\s*(?:$|[;&)}\n])")
# These exit statuses are no failures. They say that nothing matched, the files differ, or a planned timeout came.
_HARMLESS = {**dict.fromkeys(("grep", "egrep", "fgrep", "zgrep", "rg", "diff", "cmp"), 1), "timeout": 124}
_BROKEN_PIPE = re.compile(r"broken ?pipe|EPIPE", re.IGNORECASE)
_CRASH = re.compile(r"Traceback|panicked|Exception|Error:")
# This shell function takes a program's exit status, its place among the piped programs, and the status that is no
# failure for it. It tries to write a blank line, since that is how a shell can ask whether a pipe still has a reader.
_NOTE = '_evolve_note() {{ [ $1 = 0 ] || [ $1 = $3 ] || {{ (echo) 2>/dev/null; echo "$2 $1 $?" >>{log}; }}; }}; '


class Failure(NamedTuple):
    program: str
    code: int


@dataclass
class _Level:
    """One level of nesting in a command: the whole of it, or a part in brackets, in quotes or between keywords."""

    closer: str
    is_test: bool = False  # its status is what an `if` or a `while` asks about
    start: int | None = None  # where the program that is being read starts
    piped: list[tuple[int, int]] = field(default_factory=list)  # the spans of the pipeline's earlier programs


class Pipelines:
    """Rewrites a shell command so that its pipelines log their failures. Run `self.command`, then call `failure`."""

    def __init__(self, command: str, log: Path) -> None:
        spans = sorted(_Parser(command).piped())
        self._log = log
        self._programs = [command[start:end].strip() for start, end in spans]
        insertions = [(start, 1, "{ ") for start, _ in spans]
        for place, (_, end) in enumerate(spans):
            answer = _HARMLESS.get(os.path.basename(self._programs[place].split()[0]), 0)
            insertions.append((end, 0, f"; _evolve_note $? {place} {answer}; }} "))
        for position, _, text in sorted(insertions, reverse=True):
            command = command[:position] + text + command[position:]
        self.command = (_NOTE.format(log=shlex.quote(str(log))) if spans else "") + command

    def failure(self, errors: str) -> Failure | None:
        """The first piped program that failed for another reason than that its reader had finished, or `None`.

        `errors` is the end of standard error.
        """
        notes = ""
        # The execution can write in the log's folder, so it may have replaced the log with a link or a pipe.
        with suppress(OSError), open(os.open(self._log, os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as log:
            notes = (log.read(2**16) or b"").decode(errors="replace")
        was_cut_off = _BROKEN_PIPE.search(errors) or not _CRASH.search(errors)
        for place, code, unread in sorted(tuple(map(int, note)) for note in re.findall(r"(\d+) (\d+) (\d+)\n", notes)):
            is_harmless = code == SHELL_SIGNAL + signal.SIGPIPE or (unread and code < 126 and was_cut_off)
            if place < len(self._programs) and not is_harmless:
                return Failure(self._programs[place], code)
        return None


class _Parser:
    """Knows just enough of the shell's grammar to find where each program of a pipeline starts and ends."""

    def __init__(self, command: str) -> None:
        self._command = command
        self._levels = [_Level("")]
        self._found: list[tuple[int, int]] = []

    def piped(self) -> list[tuple[int, int]]:
        """The start and end of each program that stands before a `|` and whose failure the command does not allow for.

        Reading stops at a here-document or a `case`, whose text follows other rules.
        """
        position = 0
        while position < len(self._command):
            level = self._levels[-1]
            token = (_IN_QUOTES if level.closer == '"' else _TOKEN).match(self._command, position)
            assert token is not None  # both expressions take any character
            text, position = token[0], token.end()
            if level.closer == '"':
                self._quoted(text)
            elif text == "<<" or (text == "case" and level.start is None):
                break
            elif text.startswith("#") and (level.start is None or self._command[token.start() - 1].isspace()):
                position = (self._command + "\n").find("\n", position)
            elif not self._separator(text, token.start(), level) and text.strip("\\").strip():
                self._word(text, token.start(), level)
        return self._found + [span for level in self._levels for span in level.piped]

    def _quoted(self, text: str) -> None:
        if text == '"':
            self._levels.pop()
        elif text == "$(":
            self._levels.append(_Level(")"))

    def _separator(self, text: str, position: int, level: _Level) -> bool:
        if text not in ("|", "||", "&&", ";", "&", "\n"):
            return False
        if text == "|" and level.start is not None:
            is_tested = any(each.is_test for each in self._levels)
            level.piped += [] if is_tested else [(level.start, position)]
        elif level.start is not None:  # a line break right after a `|` does not end the pipeline
            forgiven = text == "&" or (text == "||" and _FORGIVES.match(self._command, position + 2))
            self._found += [] if forgiven else level.piped
            level.piped = []
        level.start = None
        return True

    def _word(self, text: str, position: int, level: _Level) -> None:
        is_first = level.start is None
        if text == level.closer and (is_first or text == ")"):
            self._found += self._levels.pop().piped
        elif is_first and text in ("then", "else", "elif", "do", "!"):
            level.is_test = text in _TESTS or (text == "!" and level.is_test)
        else:
            level.start = position if is_first else level.start
            if text in ('"', "(", "$(") or (text in _CLOSERS and (is_first or self._defines_function(position))):
                self._levels.append(_Level(_CLOSERS.get(text, text), is_test=text in _TESTS))

    def _defines_function(self, position: int) -> bool:
        return self._command[:position].rstrip().endswith("()")
