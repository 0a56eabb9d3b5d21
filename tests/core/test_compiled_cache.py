"""Compiled rules are cached between processes, and invalidated when a dependency changes."""

import enum
import math
import operator
import os
import subprocess
import sys
from dataclasses import dataclass, make_dataclass
from functools import partial
from types import ModuleType, SimpleNamespace

import numba
import numpy as np
import pytest

from magicka_runtime.adapters.rules.freezing import freeze_value
from magicka_runtime.compiled_cache import rekey_user_caches
from magicka_runtime.compiling import compile_function
from magicka_runtime.dependencies import collect_dependencies

GAME = """
from pathlib import Path
import helpers
from magicka_runtime import *

LOADED = [int(Path("number.txt").read_text())]

def grow(world):
    world.size = helpers.bonus() + LOADED[0]

schema = Schema(domains=[Domain("plant", Integer("size", 0, 999))], runes=[Rune("grow")])
rules = PythonRules(grow)
batch = Batch.of(WorldSnapshot.of(schema, {}), RuneProgram((Token("grow"),)), "caster")
print("notes:", rules.prepare(schema), "size:", rules.run(batch).after_cast[0, 0])
"""


def test_an_edit_recompiles_and_no_edit_is_a_cache_hit(tmp_path):
    def run_game(hash_seed):
        env = {"NUMBA_CACHE_DIR": "cache", "NUMBA_DEBUG_CACHE": "1", "PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-B", "game.py"]
        output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | env, text=True)
        rules_loaded = any(
            "data loaded" in line and "_run_batch" in line for line in output.splitlines()
        )
        return int(output.rpartition("notes: () size:")[2]), rules_loaded

    helpers = "TABLE = {'a': 1, 'b': 2}\ndef bonus():\n    return TABLE['a'] + 10\n"
    (tmp_path / "game.py").write_text(GAME)
    (tmp_path / "helpers.py").write_text(helpers)
    (tmp_path / "number.txt").write_text("100")
    assert run_game("1") == (111, False)
    assert run_game("2") == (111, True)
    (tmp_path / "helpers.py").write_text(helpers.replace("+ 10", "+ 20"))
    assert run_game("1") == (121, False)
    (tmp_path / "number.txt").write_text("200")
    assert run_game("1") == (221, False)


def create_reader(constant):
    return eval("lambda: CONSTANT.gain", {"CONSTANT": constant, "__name__": "game"})


def create_module(gain):
    module = ModuleType("tuning")
    module.gain = gain
    return module


FORMS = {
    "number": lambda n: n,
    "type of number": lambda n: [1, 1.0][n - 1],
    "nested": lambda n: {"a": [(0, n)]},
    "set": lambda n: {"a", n},
    "array": lambda n: np.array([0] * 2000 + [n] + [0] * 2000),
    "array of objects": lambda n: np.array([[n], None], object),
    "enum": lambda n: enum.IntEnum("Kind", {"A": n}),
    "enum member": lambda n: enum.Enum("Kind", "A B")(n),
    "class constant": lambda n: type("Tuning", (), {"gain": n}),
    "static method": lambda n: type("Tuning", (), {"gain": staticmethod(lambda: n)}),
    "dataclass": lambda n: make_dataclass("Tuning", ["gain"])(n),
    "namespace": lambda n: SimpleNamespace(gain=n),
    "module": create_module,
    "closure": lambda n: lambda: n,
    "default": lambda n: lambda gain=n: gain,
    "keyword default": lambda n: lambda *, gain=n: gain,
    "partial": lambda n: partial(create_reader, n),
    "numba helper": lambda n: numba.njit(lambda: n),
    "library function": lambda n: [math.pow, operator.pow][n - 1],
    "numba option": lambda n: numba.njit(fastmath=n == 1)(lambda: 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_digest_depends_on_each_form_of_constant(form):
    first, repeated, other = (
        collect_dependencies(create_reader(FORMS[form](n))).digest for n in (1, 1, 2)
    )
    assert first == repeated != other


def test_dependency_collection_handles_cycles_and_unbound_names():
    def first():
        return first() + later

    assert collect_dependencies(first).functions == [first]
    later = 1


@dataclass(frozen=True)
class Tuning:
    gain: int


def test_the_digest_depends_on_a_frozen_default_argument():
    def create_rule(gain):
        return lambda tuning=Tuning(gain): tuning.gain

    assert (
        len({collect_dependencies(freeze_value(create_rule(gain))).digest for gain in (1, 1, 2)})
        == 2
    )


def test_an_object_that_cannot_be_digested_makes_the_digest_inexact():
    assert collect_dependencies(
        create_reader(np.sqrt), create_reader(numba.njit(lambda: 1))
    ).is_exact
    assert not collect_dependencies(create_reader(object())).is_exact
    assert not collect_dependencies(numba.vectorize(double)).is_exact
    assert not collect_dependencies(numba.njit(lambda: create_reader(1))).is_exact


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_recompiled(pattern, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compile_function(double)(2) == 4
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(path.read_bytes()[:40])
    assert compile_function(double)(2) == 4
    repaired = compile_function(double)
    assert repaired(2) == 4
    assert repaired.stats.cache_hits


def double(value):
    return 2 * value


def test_a_data_file_of_another_signature_is_not_loaded(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    dispatcher = compile_function(double)
    assert (dispatcher(2), dispatcher(0.25)) == (4, 0.5)
    integer_file, float_file = sorted(tmp_path.rglob("*.nbc"))
    float_file.write_bytes(integer_file.read_bytes())
    assert compile_function(double)(0.25) == 0.5


@pytest.mark.parametrize("signature", ["", "'int64()', "])
def test_a_user_cache_is_invalidated_by_an_external_constant(signature, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for owner in numba.core.dispatcher, numba.np.ufunc.ufuncbuilder:
        monkeypatch.setattr(owner, "FunctionCache", owner.FunctionCache)
    rekey_user_caches()
    path = tmp_path / "port.py"
    path.write_text(f"import numba\n@numba.njit({signature}cache=True)\ndef get(): return GAIN\n")
    for gain in 1, 2, 2:
        module = ModuleType("port")
        module.GAIN = gain
        monkeypatch.setitem(sys.modules, "port", module)
        exec(compile(path.read_text(), path, "exec"), vars(module))
        assert module.get() == gain
    assert module.get.stats.cache_hits
