"""`magicka explain`."""

import json
import sys
from contextlib import nullcontext, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import click

from magicka_runtime import Game, Move, Play, SetupError, Universe
from magicka_runtime.games.game import get_universe
from magicka_runtime.games.universe import GameUniverse, create_universe
from magicka_runtime.names import escape_text
from pytest_magicka.cli._shared import open_project, universe_option
from pytest_magicka.explain.analysis import CaseAnalysis
from pytest_magicka.explain.case_text import describe_case
from pytest_magicka.explain.cause_text import describe_causes
from pytest_magicka.explain.causes import CellCauses, find_causes, get_cell_index
from pytest_magicka.explain.debugger import (
    check_debuggable,
    debug_last_move,
    debug_run,
    select_breakpoint,
)
from pytest_magicka.explain.document import create_case_document
from pytest_magicka.explain.examples import (
    decode_arguments,
    describe_example,
    find_runnable,
    format_example_json,
)
from pytest_magicka.explain.lookup import CaseTarget, ExampleTarget, PlayTarget, Target, find_target
from pytest_magicka.explain.plays import debug_play, describe_play, trace_play
from pytest_magicka.explain.sandboxed import run_in_sandbox
from pytest_magicka.project.loading import load_declared
from pytest_magicka.project.settings import Project
from pytest_magicka.sandbox.hooks import guard_hooks

_notify = partial(click.echo, err=True)


class _Options(NamedTuple):
    executor: str | None
    perturbation: int | None
    cell: str | None
    as_json: bool
    use_pdb: bool


@click.command("explain")
@click.argument("case")
@click.option("--executor", metavar="NAME", help="Show this executor's cast.")
@click.option("--perturbation", type=int, metavar="N", help="Show this one; 0 is the base world.")
@click.option("--why", "cell", metavar="CELL", help="Follow one cell, or path of a game.")
@click.option("--json", "as_json", is_flag=True, help="Print the run and its trace as JSON.")
@click.option("--pdb", "use_pdb", is_flag=True, help="Then stop in the interpreted reference.")
@universe_option
def command(case: str, universe: str | None, **values: Any) -> None:
    """Describe a case rune by rune, or a play move by move.

    CASE is an id that a run printed or a prefix of it, or four seeds joined by dashes. The run
    shown is the first in which a runtime crashes or the runtimes diverge.
    """
    options = _Options(**values)
    if options.as_json and options.use_pdb:
        raise click.UsageError("Give --json or --pdb, not both.")
    with open_project(universe) as project:
        with redirect_stdout(sys.stderr):  # keeps the universe's output out of the JSON
            declared = _load_universe(project, options) if project.settings.universe else None
            target: Target | None = find_target(case, project, declared)
        if isinstance(target, ExampleTarget):
            target = _explain_example(target, declared, options)
        if target is None or declared is None:
            return
        if target.failure and target.failure.kind == "hang":
            _notify(f"This case once hung. It is given {project.settings.timeout:g} s.")
        if isinstance(target, CaseTarget):
            _explain_case(project, get_universe(declared), target, options)
        elif isinstance(declared, Game):
            _explain_play(project, create_universe(declared.drivers, None), target, options)
        else:
            _explain_play(project, declared, target, options)


def _load_universe(project: Project, options: _Options) -> Universe | Game:
    declared = load_declared(project.require_universe(), project.root)
    if isinstance(declared, Game):
        return declared
    if options.cell is not None:
        get_cell_index(declared.schema, options.cell)
    if options.use_pdb:
        check_debuggable(declared.reference)
    return guard_hooks(declared)


def _explain_example(
    target: ExampleTarget, universe: Universe | Game | None, options: _Options
) -> CaseTarget | PlayTarget | None:
    """Print the arguments, and return the case or the play among them."""
    with redirect_stdout(sys.stderr):
        arguments = decode_arguments(target, universe)
    runnable = find_runnable(target, arguments) if universe else None
    if not options.as_json:
        click.echo(
            escape_text("\n".join(describe_example(target, arguments))) + "\n" * bool(runnable)
        )
    elif runnable is None:
        click.echo(format_example_json(target))
    return runnable


def _explain_play(
    project: Project, universe: Universe, target: PlayTarget, options: _Options
) -> None:
    if options.executor is not None or options.perturbation is not None:
        raise SetupError(
            f"{target.id} is a play, whose moves name their executors and perturb nothing. Leave "
            "out --executor and --perturbation."
        )
    trace = trace_play(project, target)
    if options.as_json:
        click.echo(json.dumps(trace.to_json(), indent=1))
        return
    lines = describe_play(trace, universe, project.require_universe(), options.cell)
    click.echo(escape_text("\n".join(lines)))
    if options.use_pdb and isinstance(universe, GameUniverse):
        debug_play(universe, trace.play)
    elif options.use_pdb and target.play:
        debug_last_move(universe, target.play.build(universe.schema))


def _explain_case(
    project: Project, universe: Universe, target: CaseTarget, options: _Options
) -> None:
    # A game has already been played in this process, to find the case's world.
    is_game = isinstance(universe, GameUniverse)
    isolation = nullcontext(universe) if is_game else run_in_sandbox(universe, project, _notify)
    with redirect_stdout(sys.stderr), isolation as isolated:
        analysis = CaseAnalysis(isolated, target, options.executor, options.perturbation)
        causes = None if options.cell is None else _find_cell_causes(analysis, options.cell)
        text = _render_analysis(analysis, causes, options.as_json)
    click.echo(text)
    if options.use_pdb and isinstance(universe, GameUniverse):
        start = universe.starts.get(target.case.world.seed).play
        cast = Move(analysis.run.get_executor(0), target.case.program.tokens)
        debug_play(universe, Play(start.seed, (*start.moves, cast)))
    elif options.use_pdb:
        point = select_breakpoint(analysis, causes)
        click.echo(escape_text(f"\nStopping {point.describe(analysis.run)}."))
        if any(diagnostic.kind == "crash" for diagnostic in analysis.diagnostics):
            _notify("The reference now runs in this process. If it dies, so does the debugger.")
        debug_run(universe.reference, analysis.run, point)


def _find_cell_causes(analysis: CaseAnalysis, cell: str) -> CellCauses:
    if analysis.reference_trace is None:
        raise SetupError("The reference breaks before the first rune. Leave out --why to see how.")
    return find_causes(analysis.universe, analysis.reference_trace, cell)


def _render_analysis(analysis: CaseAnalysis, causes: CellCauses | None, as_json: bool) -> str:
    if as_json:
        return json.dumps(create_case_document(analysis, causes), indent=1)
    lines = describe_causes(analysis, causes) if causes else describe_case(analysis)
    return escape_text("\n".join(lines))
