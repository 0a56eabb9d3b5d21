"""Stored hashes are stable across supported dependency versions: see `tox -e oldest`."""

import hashlib
import math
import struct
from pathlib import Path

import numpy as np
import pytest

import magicka_corpus
from magicka_runtime import Boolean, Domain, Float, Integer, PythonRules, Rune, Schema, Universe
from magicka_runtime.vm import universe as ring
from magicka_strategies.bulk import Generator
from pytest_magicka.project.corpus_status import create_workload, list_case_ids
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.workload import Workload, draw_baseline_seeds, hash_case_runs
from tests.promises import game

TIDES = Schema(
    domains=[
        Domain("sea", Float("level", generate=(-3, 7)), Float("salt", 0, 1), Boolean("calm")),
        Domain("air", Float("wind", generate=(-1e-3, 1e6)), Integer("gulls", 0, 10**9)),
    ],
    runes=[Rune("swell", force=5), Rune("lull")],
    executors=["sailor", "siren"],
    faults=["becalmed"],
    program_length=(3, 6),
)


def swell(world, force):
    world.level = world.level * 1.1 + force / 3 - math.sqrt(world.salt)
    world.gulls //= 2 + world.executor


def lull(world):
    if world.calm:
        world.fault("becalmed")
    elif world.salt < 0.2:
        world.wind = -math.nan  # its sign, like that of zero, must not count
    else:
        world.wind = world.level * 0.0


def ebb(world):
    world.level /= 7


def create_tides(compiled):
    return Universe(TIDES, reference=PythonRules(swell, lull, turn=ebb, compiled=compiled))


# The first case of the baseline, and a digest of the first 50. Never update them to get a pass.
FIRST = "a6c368c13f3-d52be1808e8e-1ffc0811eee-1be825730382"
INT16 = FIRST, ("804d9e511f811102", "25a402b2de1b06c0", "aab2d503a00f7378"), "ea03a021721571a3"
FLOAT = FIRST, ("4172b6422e5dc6e6", "b201edd4f78fecb2", "bbff58ce65cc04e0"), "f7e4451191465bfe"


def compute_hashes(universe, workload):
    batches = workload.iterate_batches(universe, np.arange(len(workload)))
    return [hashes for _, batch in batches for hashes in hash_case_runs(universe, batch)[0]]


def compute_fingerprint(universe):
    workload = Workload(draw_baseline_seeds(Generator(universe), 50))
    hashes = [tuple(case_hashes) for case_hashes in compute_hashes(universe, workload)]
    digest = hashlib.sha256(repr((list_case_ids(workload), hashes)).encode()).hexdigest()[:16]
    return list_case_ids(workload)[0], hashes[0], digest


@pytest.mark.parametrize(
    ("universe", "expected"),
    [
        (game.universe, INT16),
        (create_tides(compiled=False), FLOAT),
        (create_tides(compiled=True), FLOAT),
    ],
    ids=["int16", "float, interpreted", "float, compiled"],
)
def test_known_hashes(universe, expected):
    assert universe.reference.prepare(universe.schema) == ()
    assert compute_fingerprint(universe) == expected


def test_the_bundled_corpus_replays():
    corpus = Corpus.load(Path(magicka_corpus.__file__).parent)
    workload = Workload(create_workload(corpus, 200).seeds)

    assert compute_hashes(ring, workload) == [case.hashes for case in corpus.baseline[:200]]


def pack_rows(code, rows):
    def pack_number(number):
        return bytes.fromhex("000000000000f87f") if number != number else pack(number + 0)

    pack = struct.Struct(f"<{code}").pack
    return b"".join(pack_number(number) for row in rows for number in np.ravel(row).tolist())


@pytest.mark.parametrize(("universe", "code"), [(game.universe, "h"), (create_tides(False), "d")])
def test_the_bytes_are_those_that_the_manual_gives(universe, code):
    for seeds in draw_baseline_seeds(Generator(universe), 10):
        batch = Generator(universe).rebuild(seeds[None]).build_batch()
        records, steps = universe.reference.run(batch), batch.lengths[0]
        ends = records.step_ends[:, steps - 1]
        trace = (
            pack_rows("i", records.step_ends[:, :steps])
            + pack_rows("h", records.faults[:, :steps])
            + pack_rows("h", (row[:end] for row, end in zip(records.cells, ends, strict=True)))
            + pack_rows(code, (row[:end] for row, end in zip(records.values, ends, strict=True)))
        )
        delta = pack_rows(code, records.states[:, 0] - batch.worlds)
        future = pack_rows(code, records.states[:, 1:])
        expected = tuple(hashlib.sha256(data).hexdigest()[:16] for data in (trace, delta, future))

        assert hash_case_runs(universe, batch)[0] == [expected]
