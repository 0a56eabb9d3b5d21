"""The public API: universes, runtimes and the records that they return."""

from magicka_runtime.adapters.batch_function import BatchFunction
from magicka_runtime.adapters.black_box import BlackBox
from magicka_runtime.adapters.child_process import ChildProcess, EngineError
from magicka_runtime.adapters.rules import PythonRules, Row, World
from magicka_runtime.adapters.writes_only import WritesOnly
from magicka_runtime.errors import SetupError
from magicka_runtime.games.game import Game
from magicka_runtime.trace.execution import ExecutionTrace
from magicka_runtime.trace.resolution import ResolutionResult, resolve
from magicka_runtime.world.axes import Axis, TraceDifference
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.cases import GeneratedCase, Perturbation, SemanticContract
from magicka_runtime.world.fields import Boolean, Domain, Enum, Float, Integer
from magicka_runtime.world.plays import TURN, Move, Play
from magicka_runtime.world.properties import Invariant, Objective
from magicka_runtime.world.records import Records, RunLog
from magicka_runtime.world.relations import Conservation, Relation, Symmetry
from magicka_runtime.world.runes import Rune, RuneProgram, Token
from magicka_runtime.world.schema import MALFORMED, Schema
from magicka_runtime.world.snapshot import WorldSnapshot
from magicka_runtime.world.universe import Runtime, Universe

__all__ = [
    "MALFORMED",
    "TURN",
    "Axis",
    "Batch",
    "BatchFunction",
    "BlackBox",
    "Boolean",
    "ChildProcess",
    "Conservation",
    "Domain",
    "EngineError",
    "Enum",
    "ExecutionTrace",
    "Float",
    "Game",
    "GeneratedCase",
    "Integer",
    "Invariant",
    "Move",
    "Objective",
    "Perturbation",
    "Play",
    "PythonRules",
    "Records",
    "Relation",
    "ResolutionResult",
    "Row",
    "RunLog",
    "Rune",
    "RuneProgram",
    "Runtime",
    "Schema",
    "SemanticContract",
    "SetupError",
    "Symmetry",
    "Token",
    "TraceDifference",
    "Universe",
    "World",
    "WorldSnapshot",
    "WritesOnly",
    "resolve",
]
