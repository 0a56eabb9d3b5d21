"""Arbitrary bytes are either parsed or rejected with an error message."""

import json
import re
import struct
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from magicka_runtime import Boolean, Domain, Enum, Float, Rune, Schema, SetupError
from magicka_runtime.adapters.child_process import frames
from magicka_runtime.adapters.child_process.frames import HEADER, Kind, ProtocolError
from magicka_runtime.adapters.child_process.handshake import Hello
from magicka_runtime.trace.steps import decode_steps
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.world.schema import MAX_CELLS, MAX_STEPS
from tests.engines.abacus import SCHEMA, create_single_run
from tests.engines.abacus_engine import HELLO

MANUAL = (Path(__file__).parents[2] / "docs/reference/protocol.md").read_text(encoding="utf-8")
EXPECTED = Hello.from_schema(SCHEMA, logs_reads=True, passes_turns=True)
BATCH = create_single_run(("slide", 0), ("slide", 2))
STATES = [4, 6, 0, 0, 4, 10, 0, 0, 4, 15, 0, 0, 4, 21, 0, 0]
RESPONSES = {
    True: struct.pack("<2h16h2I3h3h", 0, 1, *STATES, 2, 1, 0, ~0, 2, 5, 4, 0),
    False: struct.pack("<2h24h", 0, 1, 5, 6, 0, 0, 4, 6, 0, 0, *STATES),
}
fuzz_settings = settings(max_examples=300, deadline=None, database=None)


@st.composite
def corrupt_bytes(draw, original):
    data = bytearray(original)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        patch = draw(st.binary(max_size=4))
        data[start : start + draw(st.just(len(patch)) | st.integers(0, 8))] = patch
    return bytes(data)


def find_hello_difference(**changes):
    return EXPECTED.find_difference(Hello.parse(json.dumps(HELLO | changes).encode()))


def test_the_exchange_in_the_manual_matches_the_encoder_and_decoder():
    request, response = (
        bytes.fromhex(re.sub("#.*", "", block))
        for block in re.findall(r"(?s)```hex(.*?)```", MANUAL)
    )
    assert frames.encode_batch(BATCH, serial=1) == request
    assert frames.parse_frame_size(response, Kind.RECORDS, serial=1) == len(response)
    records = frames.decode_records(BATCH, response[HEADER.size :], logs_reads=True)
    assert records.states.ravel().tolist() == STATES
    assert [step.format(SCHEMA) for step in decode_steps(BATCH, records, 0)] == [
        "read beads[0]=5, write beads[0]=4",
        "read beads[2]=0, fault bare",
    ]


def test_the_hello_in_the_manual_parses():
    (hello,) = re.findall(r"(?s)```json(.*?)```", MANUAL)
    assert EXPECTED.find_difference(Hello.parse(hello.encode())) is None


@seed(1)
@fuzz_settings
@given(corrupt_bytes(HEADER.pack(b"MGKA", 1, Kind.RECORDS, 7, 64)) | st.binary())
def test_only_the_expected_header_is_accepted(data):
    expected_prefix = b"MGKA\1\0\3\0\7\0\0\0"
    try:
        size = frames.parse_frame_size(data, Kind.RECORDS, 7)
    except ProtocolError:
        assert (
            not expected_prefix.startswith(data[:12])
            or int.from_bytes(data[12:16], "little") > 2**28
        )
    else:
        assert (
            len(data) < 16
            if size is None
            else data.startswith(expected_prefix) and size <= 16 + 2**28
        )


@pytest.mark.parametrize("logs_reads", [True, False])
@seed(2)
@fuzz_settings
@given(data=st.data())
def test_corrupt_records_are_rejected_or_fully_decodable(logs_reads, data):
    payload = data.draw(corrupt_bytes(RESPONSES[logs_reads]) | st.binary(max_size=80))
    try:
        records = frames.decode_records(BATCH, payload, logs_reads)
    except ProtocolError, SetupError:
        assert payload != RESPONSES[logs_reads]
    else:
        assert find_defect(BATCH, records) or len(decode_steps(BATCH, records, 0)) == 2


@seed(3)
@fuzz_settings
@given(corrupt_bytes(json.dumps(HELLO, separators=(",", ":")).encode()))
def test_a_corrupt_hello_passes_only_if_its_content_is_equal(payload):
    with suppress(ProtocolError):
        assert EXPECTED.find_difference(Hello.parse(payload)) or json.loads(payload) == HELLO


BEADS, MARK = HELLO["cells"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"cells": [BEADS, MARK | {"high": 100}]},
            "cell 3 is mark (integer in 0..100) in the engine, and mark (integer in 0..99) in",
        ),
        ({"cells": [MARK, BEADS]}, "cell 0 is mark (integer in 0..99) in the engine, and beads[0]"),
        ({"cells": [BEADS]}, "cell 3 is missing in the engine, and mark"),
        ({"cells": [BEADS | {"count": 10**18}, MARK]}, "cell 3 is beads[3]"),
        ({"runes": [{"name": "slide", "operands": [4]}]}, "rune 0 is slide with operands [4] in"),
        ({"faults": ["bare", "torn"]}, "fault 1 is 'torn' in the engine, and missing in"),
        ({"number": "f64"}, "its numbers are f64, and this schema's are i16"),
        ({"logs_reads": False}, "Give ChildProcess logs_reads=False"),
        ({"passes_turns": False}, "Give ChildProcess passes_turns=False"),
    ],
)
def test_the_handshake_names_what_differs(changes, message):
    assert message in find_hello_difference(**changes)


def test_the_handshake_covers_every_kind_of_cell():
    fields = Enum("sky", ["clear", "rain"]), Boolean("wet"), Float("depth", 0, generate=(0, 1))
    expected = Hello.from_schema(
        Schema(domains=[Domain("land", *fields)], runes=[Rune("wait")]), True, True
    )
    hello = """{"number": "f64", "logs_reads": true, "passes_turns": true, "executors": ["caster"],
        "runes": [{"name": "wait"}], "cells": [
            {"name": "sky", "kind": "enum", "labels": ["clear", "rain"]},
            {"name": "wet", "kind": "boolean"}, {"name": "depth", "kind": "float", "low": 0}]}"""
    assert expected.find_difference(Hello.parse(hello.encode())) is None
    assert "'snow'" in expected.find_difference(Hello.parse(hello.replace("rain", "snow").encode()))


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (json.dumps(HELLO | {"cells": [BEADS, {"name": "mark"}]}), "cells.1.kind: Field required"),
        (json.dumps(HELLO | {"fault": []}), "fault: Extra inputs"),
        ("[" * 100_000, "the JSON: Invalid JSON"),
    ],
    ids=["missing", "unknown", "nested"],
)
def test_an_invalid_hello_is_rejected_with_the_field_path(payload, message):
    with pytest.raises(ProtocolError, match=message):
        Hello.parse(payload.encode())


def test_another_version_is_rejected_by_number():
    with pytest.raises(ProtocolError, match=r"uses version 2 of the protocol\. Use version 1"):
        frames.parse_frame_size(HEADER.pack(b"MGKA", 2, Kind.HELLO, 0, 0), Kind.HELLO, 0)


@pytest.mark.parametrize(("kind", "limit"), [(Kind.HELLO, 4 << 20), (Kind.RECORDS, 256 << 20)])
def test_the_limit_of_a_payload_is_applied_to_its_header(kind, limit):
    assert frames.parse_frame_size(HEADER.pack(b"MGKA", 1, kind, 0, limit), kind, 0) == 16 + limit
    with pytest.raises(ProtocolError, match=f"the limit is {limit:,}"):
        frames.parse_frame_size(HEADER.pack(b"MGKA", 1, kind, 0, limit + 1), kind, 0)


def test_an_oversized_log_is_rejected_before_allocation():
    payload = struct.pack("<2h16h2I", 0, 0, *STATES, 2**20, 1)
    with pytest.raises(ProtocolError, match="1,048,577 entries in one run"):
        frames.decode_records(BATCH, payload, logs_reads=True)


def test_a_run_that_no_frame_can_hold_is_rejected_before_it_is_sent():
    depths = Float("depth", 0, 1, count=MAX_CELLS)
    schema = Schema(domains=[Domain("sea", depths)], runes=[Rune("wait")])
    batch = create_single_run(*[("wait",)] * MAX_STEPS, schema=schema, cells={})
    assert frames.count_runs_per_frame(batch, logs_reads=True) >= 1
    with pytest.raises(SetupError, match="One run of 4,096 runes on 16,384 cells"):
        frames.count_runs_per_frame(batch, logs_reads=False)
