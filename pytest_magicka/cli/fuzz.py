"""`magicka fuzz`."""

import os
import random
import signal
import sys
from contextlib import closing
from datetime import timedelta

import click

from magicka_runtime.names import escape_text
from pytest_magicka.cli._shared import open_project, universe_option
from pytest_magicka.gates.evaluation import describe_failure
from pytest_magicka.project.settings import Project
from pytest_magicka.run.estimate import parse_duration
from pytest_magicka.run.fuzzing import Fuzzer, FuzzFinding, FuzzProgress


@click.command("fuzz")
@click.option("--duration", required=True, metavar="TIME", help="Such as 90s, 20m or 8h.")
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    default=os.process_cpu_count() or 1,
    help="Default: one for each core.",
)
@click.option("--seed", type=int, metavar="N", help="Default: a random one.")
@universe_option
def command(duration: str, workers: int, seed: int | None, universe: str | None) -> None:
    """Search long plays for failures, and promote one for each cause.

    It saves its plays every few seconds, and the next run resumes from them. The exit status is 1
    if any case fails.
    """
    has_failed = False
    with open_project(universe) as project:
        seconds = parse_duration(duration, "--duration")
        seed = random.getrandbits(32) if seed is None else seed
        fuzzer = Fuzzer(project, seed, workers)
        resumed = f", resuming from {len(fuzzer.resumed_plays):,} saved plays"
        name = escape_text(project.require_universe())
        click.echo(f"Fuzzing {name} with seed {seed}{resumed * bool(fuzzer.resumed_plays)}.")
        _handle_interrupts(fuzzer)
        with closing(fuzzer.run(seconds)) as events:
            for event in events:
                if isinstance(event, FuzzProgress):
                    _show_progress(event, seconds)
                else:
                    has_failed = True
                    _show_finding(event, fuzzer, project)
        _show_summary(fuzzer, has_failed=has_failed)
    sys.exit(int(has_failed))


def _handle_interrupts(fuzzer: Fuzzer) -> None:
    """The first signal lets the search report what it has found. A second one aborts."""

    def stop_search(signal_number: int, frame: object) -> None:
        if not fuzzer.request_stop():
            raise KeyboardInterrupt

    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, stop_search)


def _show_progress(progress: FuzzProgress, total_seconds: float) -> None:
    elapsed, total = (timedelta(seconds=round(n)) for n in (progress.seconds, total_seconds))
    line = (
        f"{elapsed} of {total}: {progress.move_count:,} moves, {progress.feature_count:,} "
        f"features, {progress.play_count:,} saved plays, {progress.cause_count:,} causes of failure"
    )
    click.echo(f"\r\x1b[K{line}" if sys.stdout.isatty() else line, nl=not sys.stdout.isatty())


def _show_finding(finding: FuzzFinding, fuzzer: Fuzzer, project: Project) -> None:
    failure, path = finding
    gate = next(filter(None, failure.gate_ids))
    lines = describe_failure(fuzzer.universe, project.require_universe(), failure)
    lines.append(f"It was promoted to {path}. Commit it." if path else "The corpus has it already.")
    text = "\n".join(["", f"Gate {gate} failed.", *lines, ""])
    click.echo(escape_text(project.qualify_commands(text)))


def _show_summary(fuzzer: Fuzzer, *, has_failed: bool) -> None:
    lines = [""] * sys.stdout.isatty()
    for gate in fuzzer.best_scores.best_scores:
        if gate.startswith("objective::") and (best := fuzzer.best_scores.find_best(gate)):
            lines.append(f"{gate}: the best play scores {best.score:g}.")
            lines.append(best.case.show(fuzzer.universe.schema))
    lines.append("Some cases fail." if has_failed else "No failure was found.")
    click.echo(escape_text("\n".join(lines)))
