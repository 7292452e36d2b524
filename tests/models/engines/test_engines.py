import itertools
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from llvmlite import ir
from torch.nn.utils.rnn import pack_sequence

from siftwell.models.columns import class_probabilities
from siftwell.models.engines import lanes
from siftwell.models.engines.cpu import CpuEngine
from siftwell.models.engines.instructions import INSTRUCTION_SETS, PORTABLE
from siftwell.models.engines.probe import plain_logits
from siftwell.models.engines.products import ZERO, quantise, tile_product
from siftwell.models.engines.selection import choose_engine
from siftwell.models.manifest import NetworkSettings
from siftwell.models.network import log_probabilities
from siftwell.models.packing import pack, plan_buckets
from tests.support.networks import BUCKET, random_network, random_sequences, weights_of


@given(st.lists(st.integers(0, 60), max_size=30), st.integers(1, 200), st.integers(1, 6))
def test_buckets_hold_every_row_once_packed_as_pytorch_packs(lengths, budget, multiple):
    sequences = random_sequences(lengths)
    buckets = plan_buckets(sequences.lengths, budget, 12, multiple)
    assert sorted(row for rows in buckets for row in rows) == np.flatnonzero(lengths).tolist()
    whole = torch.from_numpy(sequences.ids).split(lengths) if lengths else ()
    for rows in buckets:
        assert len(rows) <= multiple or len(rows) * lengths[rows[0]] <= budget
        bucket, expected = pack(sequences, rows), pack_sequence([whole[row] for row in rows])
        assert bucket.ids.tolist() == expected.data.tolist()
        assert bucket.batch_sizes.tolist() == expected.batch_sizes.tolist()


@pytest.mark.parametrize(
    ("cell", "pooling", "bidirectional"),
    list(itertools.product(["lstm", "gru", "rnn"], ["attention", "last", "max"], [True, False])),
)
def test_training_computes_what_the_reference_does(cell, pooling, bidirectional, monkeypatch):
    monkeypatch.setattr("siftwell.models.network._HAS_BFLOAT16", False)
    network = random_network(cell=cell, pooling=pooling, bidirectional=bidirectional)
    torch.testing.assert_close(network.forward_fast(BUCKET), network(BUCKET), atol=1e-3, rtol=0)


def test_last_state_pooling_reads_the_final_state_of_each_direction():
    network = random_network(pooling="last", layers=1)
    bucket = pack(random_sequences([7]), np.arange(1))
    _, (final, _) = network.recurrent(network.embedding(torch.from_numpy(bucket.ids)))
    torch.testing.assert_close(network(bucket)[0, 0], network.head(final.flatten()))


@given(st.floats(-60, 60), st.lists(st.floats(0, 30), min_size=3, max_size=3))
def test_star_probabilities_are_the_steps_of_the_cumulative_link(score, gaps):
    logits = score - torch.tensor([0, *gaps], dtype=torch.float64).cumsum(0)
    settings = NetworkSettings(head="ordinal")
    above = np.r_[1, logits.sigmoid().numpy(), 0]
    in_training = log_probabilities(logits, settings).exp().numpy()
    for chances in (in_training, class_probabilities(logits.numpy(), settings)):
        assert chances.min() >= 0
        np.testing.assert_allclose(chances, -np.diff(above), atol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"head": "ordinal", "units": 64},
        {"head": "aspects", "layers": 1},
        {"bidirectional": False},
    ],
    ids=str,
)
def test_the_cpu_engine_agrees_with_the_reference(settings):
    network = random_network(**settings)
    expected = network(BUCKET).numpy()
    np.testing.assert_allclose(plain_logits(weights_of(network), BUCKET), expected, atol=1e-4)
    assert (
        np.abs(CpuEngine(weights_of(network)).logits(BUCKET) - expected).mean()
        < 0.05 * expected.std(0).mean()
    )


@pytest.mark.parametrize("head", ["classes", "aspects"])
def test_the_cpu_engine_weighs_tokens_as_the_reference_does(head):
    network = random_network(head=head)
    weights = CpuEngine(weights_of(network)).token_weights(BUCKET)
    np.testing.assert_allclose(weights, network.token_weights(BUCKET), rtol=0.02)


@pytest.mark.parametrize("sharpness", [1, 30, 3000])
def test_attention_adds_up_at_any_length_however_sharp(sharpness):
    network = random_network(layers=1)
    network.attention.weight.data *= sharpness
    lengths = [1000, 65, 64, 33, 32, 31, 2, 1]
    bucket = pack(random_sequences(lengths), np.arange(len(lengths)))
    weights = CpuEngine(weights_of(network)).token_weights(bucket)
    np.testing.assert_allclose(weights.sum(axis=1), 1, atol=1e-4)
    assert all(not row[length:].any() for row, length in zip(weights, lengths, strict=True))


@numba.njit
def exponentials(values):
    found = np.empty_like(values)
    for at in range(0, len(values), lanes.LANES):
        lanes.store(found, (at,), lanes.exp(lanes.load(values, (at,))))
    return found


def test_the_kernels_exponential_is_right_to_five_digits():
    values = np.linspace(-60, 0, 100 * lanes.LANES, dtype=np.float32)
    np.testing.assert_allclose(exponentials(values), np.exp(values), rtol=1e-5)


def test_a_score_does_not_depend_on_which_words_the_cpu_engine_met_before():
    weights = weights_of(random_network(layers=1))
    buckets = [pack(random_sequences(range(1, 9)), np.array([row])) for row in range(8)]
    alone = [CpuEngine(weights).logits(bucket).tolist() for bucket in buckets]
    shared = CpuEngine(weights)
    with ThreadPoolExecutor(4) as threads:
        assert [found.tolist() for found in threads.map(shared.logits, buckets[::-1])] == alone[
            ::-1
        ]


def test_an_engine_that_disagrees_gives_way_with_a_log_line(monkeypatch, caplog):
    network = random_network()
    assert choose_engine(weights_of(network), "cpu").name == CpuEngine.name
    right = CpuEngine.logits
    monkeypatch.setattr(CpuEngine, "logits", lambda self, bucket: -right(self, bucket))
    with caplog.at_level(logging.WARNING):
        assert choose_engine(weights_of(network), "cpu").name == "reference"
    assert "off the reference" in caplog.text


def test_other_networks_run_on_the_reference():
    assert choose_engine(weights_of(random_network(cell="gru")), "cpu").name == "reference"


def compiled_product(instructions):
    multiply = tile_product(instructions)
    return numba.njit(lambda inputs, weights, starts, sums: multiply(inputs, weights, starts, sums))


RUNNABLE = [
    found for name, found in INSTRUCTION_SETS.items() if llvm.get_host_cpu_features().get(name)
]
# This checks the widest layout on any CPU, with plain arithmetic for its one instruction.
WIDE = replace(INSTRUCTION_SETS["avx512vnni"], accumulate=PORTABLE.accumulate)


@pytest.mark.parametrize("instructions", [*RUNNABLE, PORTABLE, WIDE], ids=lambda found: found.name)
def test_products_are_exact_even_for_the_worst_states(instructions):
    random = np.random.default_rng(0)
    scale = instructions.state_scale
    real = random.standard_t(2, (64, 128)).astype(np.float32)
    real[0], real[1], real[2], real[3, 2:] = 1, -1, 0, 0
    matrix = quantise(real, instructions)
    integers = matrix.weights.transpose(0, 4, 1, 2, 3, 5).reshape(real.shape).astype(int)
    steps = matrix.scales[:, None] * scale
    assert (np.abs(integers * steps - real) <= 0.501 * steps).all()
    product = compiled_product(instructions)
    for weights in integers:
        states = random.integers(-scale, scale + 1, (instructions.rows, 128))
        states[:4] = scale * np.array([np.sign(weights), -np.sign(weights), [1] * 128, [-1] * 128])
        sums = np.empty((instructions.rows, 64), np.int32)
        product((states + ZERO).astype(np.uint8), matrix.weights, matrix.starts, sums)
        assert (sums == states @ integers.T).all()


@pytest.mark.parametrize(
    ("feature", "cpu", "register"),
    [("avx512vnni", "znver4", "zmm"), ("avxvnni", "alderlake", "ymm")],
)
def test_vnni_products_compile_to_the_vnni_instruction(feature, cpu, register):
    instructions = INSTRUCTION_SETS[feature]
    module = llvm.parse_assembly(str(accumulating_function(instructions)))
    machine = llvm.Target.from_triple("x86_64-linux-gnu").create_target_machine(cpu)
    lines = machine.emit_assembly(module).splitlines()
    assert [line.count(register) for line in lines if "vpdpbusd" in line] == [3]


def accumulating_function(instructions):
    lanes = ir.VectorType(ir.IntType(32), instructions.lanes)
    function = ir.Function(ir.Module(), ir.FunctionType(lanes, [lanes] * 3), "accumulate")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(instructions.accumulate(builder, *function.args))
    return function.module
