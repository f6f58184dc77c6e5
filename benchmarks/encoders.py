"""Times foldkin's encoders beside transformers at its best batching, with all layers.

    python benchmarks/encoders.py [--fasta DOMAINS.fasta] [--device cuda] [--models esm2-35m ...]

It runs from a checkout with torch, transformers, numpy and safetensors; int8 also needs numba.
A model that cannot be downloaded is timed with random weights of its shape, and labelled so.
The ProtT5 shape is held three times over, which takes about 14 GB.
"""

import argparse
import logging
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "engine"))

from foldkin.encoders import load_encoder  # noqa: E402
from foldkin.encoders.checkpoint import Checkpoint  # noqa: E402
from foldkin.encoders.devices import open_device  # noqa: E402
from foldkin.encoders.gate import measure_fidelity  # noqa: E402
from foldkin.encoders.probes import GATE_PROBES  # noqa: E402
from foldkin.encoders.tokens import WINDOW  # noqa: E402
from foldkin.errors import FoldkinError  # noqa: E402

_log = logging.getLogger("benchmark")


class Subject(NamedTuple):
    hub_id: str | None
    config: Any
    cpu_residues: int
    """The size of the sample on a CPU. A GPU gets 100 times as much."""


def _esm2(width: int, depth: int) -> Any:
    return transformers.EsmConfig(
        vocab_size=33,
        pad_token_id=1,
        mask_token_id=32,
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=depth,
        num_attention_heads=20,
        position_embedding_type="rotary",
        token_dropout=True,
    )


_PROTT5 = transformers.T5Config(
    vocab_size=128, d_model=1024, d_kv=128, d_ff=16384, num_layers=24, num_heads=32
)
SUBJECTS = {
    "esm2-35m": Subject("facebook/esm2_t12_35M_UR50D", _esm2(480, 12), 16_000),
    "esm2-650m": Subject("facebook/esm2_t33_650M_UR50D", _esm2(1280, 33), 2_200),
    "prott5": Subject(None, _PROTT5, 1_600),
}


class Peer:
    """transformers as a careful user runs it: sorted batches, and true bf16 on a GPU."""

    def __init__(self, folder: Path, config: Any, device: torch.device) -> None:
        self._is_t5 = config.model_type == "t5"
        self._device = device
        self.dtype = torch.float32
        if device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            self.dtype = torch.bfloat16 if native else torch.float16
        kind: Any = transformers.T5EncoderModel if self._is_t5 else transformers.EsmModel
        options = {} if self._is_t5 else {"add_pooling_layer": False}
        module = kind.from_pretrained(folder, dtype=torch.float32, **options)
        self._module = module.to(device, self.dtype).eval()

    def embed(self, sequences: list[str], budget: int) -> np.ndarray:
        """Mean-pool the last layer, in batches of at most `budget` padded residues."""
        order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index]))
        vectors = np.empty((len(sequences), self._module.config.hidden_size), np.float32)
        while order:
            count = max(1, budget // len(sequences[order[0]]))
            batch, order = order[:count], order[count:]
            vectors[batch] = self._embed_batch([sequences[index] for index in batch])
        return vectors

    def best_budget(self, sequences: list[str]) -> int:
        """Sweep batch sizes. Two blocks are enough to rank them, since all blocks are alike."""
        on_cpu = self._device.type == "cpu"
        budgets = (1, 512, 1024, 2048, 4096) if on_cpu else (4096, 8192, 16384, 32768, 65536)
        stack, name = self._module.encoder, "block" if self._is_t5 else "layer"
        blocks = getattr(stack, name)
        setattr(stack, name, blocks[:2])
        seconds = race({budget: partial(self.embed, sequences, budget) for budget in budgets}, 2)[0]
        setattr(stack, name, blocks)
        return min(budgets, key=seconds.__getitem__)

    @torch.inference_mode()
    def _embed_batch(self, sequences: list[str]) -> np.ndarray:
        if self._is_t5:
            letters, first, padding, start, end = "ALGVSREDTIPKFQNYMHWCX", 3, 0, [], [1]
        else:
            letters, first, padding, start, end = "LAGVSERTIDPKQNFYMHWCX", 4, 1, [0], [2]
        table = np.zeros(256, np.int64)
        table[list(letters.encode())] = first + np.arange(len(letters))
        tokens = np.full((len(sequences), len(start) + len(sequences[0]) + 1), padding)
        for row, sequence in zip(tokens, sequences, strict=True):
            encoded = np.concatenate([start, table[np.frombuffer(sequence.encode(), "u1")], end])
            row[: len(encoded)] = encoded
        ids = torch.from_numpy(tokens).to(self._device)
        states = self._module(ids, attention_mask=(ids != padding).long()).last_hidden_state
        residues = (ids >= first)[..., None]
        return ((states.float() * residues).sum(1) / residues.sum(1)).cpu().numpy()


def race(
    runs: dict[Any, Callable[[], Any]], rounds: int, clock: Callable[[], float] = time.perf_counter
) -> tuple[dict[Any, float], dict[Any, Any]]:
    """Give each run's best seconds and its result. Runs alternate, so that noise hits all alike."""
    seconds, results = dict.fromkeys(runs, float("inf")), {}
    for _ in range(rounds):
        for name, run in runs.items():
            started = clock()
            results[name] = run()
            seconds[name] = min(seconds[name], clock() - started)
    return seconds, results


def read_domains(fasta: Path) -> list[str]:
    """Read sequences that fit one window and have no rare residues, in a fixed random order."""
    records = fasta.read_text().split(">")[1:]
    domains = ["".join(record.splitlines()[1:]).upper() for record in records]
    usable = [d for d in domains if 0 < len(d) <= WINDOW and set(d) <= set("ACDEFGHIKLMNPQRSTVWYX")]
    return random.Random(0).sample(usable, len(usable))


def take_residues(domains: list[str], residues: int) -> list[str]:
    sample: list[str] = []
    while residues > 0:
        sample.append(domains[len(sample) % len(domains)])
        residues -= len(sample[-1])
    return sample


@contextmanager
def weights_of(subject: Subject) -> Iterator[tuple[Path, str]]:
    """Give a folder with the model, and say whether its weights are real or random."""
    try:
        folder = Checkpoint(subject.hub_id).folder if subject.hub_id else None
    except FoldkinError as error:
        _log.warning("using random weights: %s", error)
        folder = None
    if folder:
        yield folder, "real"
        return
    with tempfile.TemporaryDirectory() as temporary:
        torch.manual_seed(0)
        is_t5 = subject.config.model_type == "t5"
        kind: Any = transformers.T5EncoderModel if is_t5 else transformers.EsmModel
        kind(subject.config).half().save_pretrained(temporary)
        yield Path(temporary), "random"


def compare(name: str, domains: list[str], device: torch.device, rounds: int) -> None:
    subject = SUBJECTS[name]
    sample = take_residues(domains, subject.cpu_residues * (1 if device.type == "cpu" else 100))
    residues, depth = sum(map(len, sample)), subject.config.num_hidden_layers
    with weights_of(subject) as (folder, weights):
        plain, tuned = (load_encoder(folder, device=str(device)) for _ in range(2))
        started = time.perf_counter()
        precision = tuned.tune("auto", layers=[depth], pooling="mean")
        _log.info("%s: the first tuning took %.0f s", name, time.perf_counter() - started)
        plain.tune("fp32", layers=[depth], pooling="mean")
        peer = Peer(folder, subject.config, device)
        budget = peer.best_budget(sample)

        def ours(encoder: Any) -> np.ndarray:
            return encoder.embed(sample, layers=[depth], pooling="mean")[depth]

        baseline = f"transformers {str(peer.dtype).removeprefix('torch.')}, {budget} a batch"
        runs: dict[str, Callable[[], np.ndarray]] = {
            baseline: partial(peer.embed, sample, budget),
            "foldkin fp32": partial(ours, plain),
            f"foldkin auto: {precision}": partial(ours, tuned),
        }
        seconds, vectors = race(runs, rounds)

    for run in runs:
        fidelity = measure_fidelity(vectors[run][None], vectors["foldkin fp32"][None])
        print(
            f"| {name}, {weights} weights | {len(sample)} | {run} | {residues / seconds[run]:,.0f} "
            f"| {seconds[baseline] / seconds[run]:.2f} | {fidelity.worst:.4f} "
            f"| {fidelity.centred_median:.4f} | {'pass' if fidelity.passes else 'FAIL'} |",
            flush=True,
        )


def print_cpu_limits() -> None:
    """Time one large matrix product on one core, in each arithmetic that this CPU offers."""
    rows, inputs, outputs = 480, 1280, 5120
    runs: dict[str, Callable[[], Any]] = {
        "fp32": partial(torch.mm, torch.randn(rows, inputs), torch.randn(outputs, inputs).T)
    }
    if find_spec("numba"):
        from foldkin.encoders.int8.products import PRODUCTS, fastest_product

        weights = np.ones((outputs, inputs), np.int8)
        for kind in PRODUCTS if fastest_product() else ():
            if kind.is_offered():
                runs[kind.__name__] = partial(kind(weights), np.full((rows, inputs), 129, np.uint8))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    seconds = race(runs, 10, time.thread_time)[0]
    torch.set_num_threads(threads)
    rates = (f"{name} {2e-9 * rows * inputs * outputs / s:.0f}" for name, s in seconds.items())
    print(f"Matrix products on one core, GOP/s: {', '.join(rates)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fasta", type=Path, help="real domains (default: the gate's own probes)")
    parser.add_argument("--device", help="cpu or cuda (default: a GPU if there is one)")
    parser.add_argument("--models", nargs="+", choices=SUBJECTS, default=list(SUBJECTS))
    parser.add_argument(
        "--rounds", type=int, default=2, help="timed runs, of which the best counts"
    )
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    _log.setLevel(logging.INFO)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    device = open_device(options.device)
    domains = read_domains(options.fasta) if options.fasta else list(GATE_PROBES)
    print(f"torch {torch.__version__}, transformers {transformers.__version__}")
    if device.type == "cuda":
        print(torch.cuda.get_device_name(device))
    else:
        print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads")
        print_cpu_limits()
    print(
        "\n| model | domains | run | residues/s | speed-up | worst cosine | centred median | gate |"
    )
    print("|---|--:|---|--:|--:|--:|--:|---|")
    # An empty cache, so that the gate really runs.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["FOLDKIN_CACHE"] = cache
        for name in options.models:
            compare(name, domains, device, options.rounds)


if __name__ == "__main__":
    main()
