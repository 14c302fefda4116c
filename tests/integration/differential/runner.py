"""Runs each case in a subprocess, so that an abort, a segfault or a hang fails only that case."""

import faulthandler
import multiprocessing
import time
import traceback
import warnings
from dataclasses import dataclass

from .cases import FRAMEWORKS, draw_case
from .checks import Outcome, evaluate_case

TIMEOUT_SECONDS = 300

# The server imports the frameworks once. It never trains, so it has no OpenMP threads to fork.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    [__name__, *(f"boostloss.{name}" for name in ("estimator", *FRAMEWORKS))]
)


@dataclass(frozen=True)
class CaseResult:
    seed: int
    index: int
    outcome: Outcome
    cpu_seconds: float | None = None

    def format_report(self):
        lines = [
            f"{self.outcome.status.upper()} {draw_case(self.seed, self.index)}",
            *self.outcome.messages,
            f"python -m {__package__} --seed {self.seed} --start {self.index} --cases 1",
        ]
        return "\n    ".join(lines)


def run_case(seed, index, timeout=TIMEOUT_SECONDS):
    receiver, sender = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=send_result, args=(sender, seed, index))
    with receiver:
        with sender:
            process.start()
        try:
            if not receiver.poll(timeout):
                return CaseResult(seed, index, Outcome("failed", (f"timeout after {timeout} s",)))
            return receiver.recv()
        except EOFError:
            process.join()
            message = f"process crashed with exit code {process.exitcode}"
            return CaseResult(seed, index, Outcome("failed", (message,)))
        finally:
            process.kill()
            process.join()


def send_result(sender, seed, index):
    faulthandler.enable(c_stack=False)
    warnings.simplefilter("ignore")
    try:
        outcome = evaluate_case(draw_case(seed, index))
    except Exception:
        outcome = Outcome("failed", (traceback.format_exc(),))
    sender.send(CaseResult(seed, index, outcome, time.process_time()))
