import h5py
import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import foldkin
from foldkin import InputError
from foldkin.cli import app
from foldkin.storage import open_output
from foldkin.store import Store
from tests.classification.toys import toy_classifier, toy_space
from tests.encoders.checkpoints import write_prott5
from tests.stand_in import random_domains, write_fasta
from tests.storage.fixtures import bucket  # noqa: F401
from tests.workbench import as_stored


def bring(bench, file, sequences, **options):
    defaults = {"sequences": sequences, "model": bench.model, "store": bench.store}
    (row,) = foldkin.import_embeddings(file, **(defaults | options)).to_dicts()
    return row


def vectors_of(bench, domains, layer=4):
    return dict(zip(domains, bench.model.vectors(domains.values(), layer), strict=True))


def write_h5(bench, arrays):
    path = bench.folder / "vectors.h5"
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return path


def write_npz(bench, arrays):
    np.savez(path := bench.folder / "vectors.npz", **arrays)
    return path


def without_model():
    raise InputError("there is no such model")


def as_rows(vectors, domains):
    return {name: vector[None] for name, vector in vectors.items()}


def as_residues(vectors, domains):
    """Rows that differ, and average to the vector."""
    return {n: v + np.linspace(-1, 1, len(domains[n]))[:, None] for n, v in vectors.items()}


def as_table(vectors, domains):
    ids = np.array([*vectors][::-1], "S")
    return {"id": ids, "embedding": np.stack([*vectors.values()][::-1])}


@pytest.mark.parametrize("write", [write_h5, write_npz])
@pytest.mark.parametrize("layout", [lambda vectors, _: vectors, as_rows, as_residues, as_table])
def test_later_runs_embed_nothing(bench, write, layout, monkeypatch):
    monkeypatch.setattr("foldkin.pipeline.importing.MAX_SHARD_ROWS", 64)
    monkeypatch.setattr("foldkin.pipeline.importing._MATCH_BATCH_ROWS", 70)
    monkeypatch.setattr("foldkin.importing.vector_files._BLOCK_ROWS", 50)
    vectors = vectors_of(bench, bench.domains)
    row = bring(bench, write(bench, layout(vectors, bench.domains)), bench.domains, release="v1")
    assert (row["imported"], row["missing"], row["unused"], row["precision"]) == (200, 0, 0, "fp32")
    assert len(bench.model.embedded()) < 40
    assert foldkin.status(bench.store)["state"].to_list() == ["complete"]

    found = bench.embed(None, release="v1", model=None)["embedding"].to_numpy()
    assert (bench.summary["embedded"], "unchecked" in bench.summary) == (0, False)
    # Rounding to fp16.
    np.testing.assert_allclose(found, np.stack([*vectors.values()]), rtol=2**-11, atol=1e-7)


@pytest.mark.parametrize("name", ["own.h5", "own.parquet"])
def test_its_own_exports_with_several_layers(bench, name, monkeypatch):
    monkeypatch.setattr("foldkin.importing.vector_files._BLOCK_ROWS", 50)
    domains = {"bad": "MK?L", **bench.domains, "é/1-9": "MKVL" * 600, "copy": bench.domains["d0"]}
    file, toy = bench.folder / name, bench.classifier
    bench.embed(domains, output=file, classifier=toy, store=None)
    row = bring(bench, file, domains | {"bad": "MKL"}, classifier=toy)
    assert (row["unique"], row["imported"], row["missing"]) == (202, 201, 1)
    calls = bench.annotate(domains)
    assert bench.summary["embedded"] == 0
    assert calls.equals(bench.annotate(domains, store=None))


def test_training_uses_them_and_embeds_nothing(bench):
    bring(bench, write_h5(bench, vectors_of(bench, bench.domains)), bench.domains)
    checked = bench.model.embedded()
    domains = list(bench.domains.items())
    options = {"validation": dict(domains[150:]), "cross_fit": False, "variants": 0}
    options |= {"labels": {id_: "ab"[n % 2] for n, id_ in enumerate(bench.domains)}}
    trained = foldkin.train(dict(domains[:150]), model=bench.model, store=bench.store, **options)
    assert bench.model.embedded() == checked
    assert trained.id == foldkin.train(dict(domains[:150]), model=bench.model, **options).id


def test_names_as_uniprot_and_prottrans_spell_them(bench, caplog):
    names = {
        "sp|P12345|AATM_RABIT Aspartate aminotransferase": "P12345",
        "Q9XYZ1.2/3-90": "Q9XYZ1_2_3-90",
        "1oaiA00 1.10.8.10": "1oaiA00 1_10_8_10",
        "A/B": "A/B",
        "P1.2": "P1.2",
        "P1_2": "P1_2",
        "P99999/5-60 is a part of that protein": "P99999",
        "X.1 and the next would have had one name": "X_1",
        "X/1": "stray",
    }
    domains = dict(zip(names, bench.domains.values(), strict=False))
    file = write_h5(bench, {names[n]: vector for n, vector in vectors_of(bench, domains).items()})
    fasta = write_fasta(bench.folder / "in.fasta", domains)
    row = bring(bench, file, fasta)
    assert (row["imported"], row["missing"], row["unused"]) == (6, 3, 2)
    assert "fits several sequences: 1, first 'X_1'" in caplog.text
    assert "without a vector: 3, first 'P99999/5-60'" in caplog.text
    assert "no usable record: 2" in caplog.text
    found = bench.embed(fasta)["embedding"].to_numpy()
    assert bench.summary["embedded"] == 3
    np.testing.assert_array_equal(found, as_stored(bench.model.vectors(domains.values(), 4)))


@pytest.mark.parametrize(
    "fault",
    [
        lambda bench, _: bench.model_with(seed=1).vectors(bench.domains.values(), 4),
        lambda bench, _: bench.model.vectors(bench.domains.values(), 3),
        lambda _, right: right * 1.2,
        lambda _, right: np.concatenate([right[:100], right[:99:-1]]),
    ],
    ids=["other weights", "another layer", "scaled", "half under wrong ids"],
)
def test_vectors_of_another_space_are_refused(bench, fault):
    wrong = fault(bench, bench.model.vectors(bench.domains.values(), 4))
    file = write_npz(bench, {"id": list(bench.domains), "embedding": wrong})
    with pytest.raises(InputError, match=r"are not those of stand-in-0.*The worst is 'd\d+'"):
        bring(bench, file, bench.domains)
    assert not bench.shards("vectors")
    assert foldkin.verify(bench.store).is_empty()


def test_a_large_common_part_does_not_hide_a_wrong_space(bench, monkeypatch):
    plain = type(bench.model).vectors
    monkeypatch.setattr(type(bench.model), "vectors", lambda *given: plain(*given) + 100)
    with pytest.raises(InputError, match="are not those"):
        bring(bench, write_npz(bench, vectors_of(bench, bench.domains, 3)), bench.domains)


def test_a_model_that_suits_the_file_must_also_suit_the_classifier(bench):
    other = bench.model_with(seed=1)
    bench.embed(bench.domains, output=bench.folder / "v.h5", model=other, layers=[2, 4], store=None)
    with pytest.raises(InputError, match="give other ones"):
        bring(bench, bench.folder / "v.h5", bench.domains, model=other, classifier=bench.classifier)


def test_other_rules_for_long_and_rare_sequences_cost_only_those(bench, caplog):
    odd = {"long": "MKVL" * 600, "longer": "MKVI" * 900, "rare": "MUKVL", "rarer": "MUZOL"}
    vectors = vectors_of(bench, bench.domains) | vectors_of(bench, odd, layer=3)
    row = bring(bench, write_npz(bench, vectors), bench.domains | odd)
    assert (row["imported"], row["missing"]) == (200, 4)
    assert "rare residues are left out" in caplog.text
    assert "window are left out" in caplog.text


@pytest.mark.parametrize(("noise", "precision"), [(0.002, "fp16"), (0.02, "int8")])
def test_the_precision_is_the_one_that_was_measured(bench, noise, precision):
    vectors = {n: v * (1 + noise) for n, v in vectors_of(bench, bench.domains).items()}
    row = bring(bench, write_npz(bench, vectors), bench.domains)
    assert (row["precision"], row["distance"]) == (precision, pytest.approx(noise, rel=1e-3))
    bench.embed(bench.domains, precision="fp16")
    assert bench.summary["embedded"] == (0 if precision == "fp16" else 200)


def test_unusable_vectors_are_left_out_and_a_second_import_adds_only_what_is_missing(bench, caplog):
    vectors = vectors_of(bench, bench.domains)
    spoilt = {"d0": np.full(32, np.nan), "d1": np.zeros(32), "d2": np.ones((5, 32))}
    row = bring(bench, write_h5(bench, vectors | spoilt), bench.domains, release="v1")
    assert (row["imported"], row["missing"]) == (197, 3)
    assert "left out: 3; 'd0'" in caplog.text
    row = bring(bench, write_h5(bench, vectors), None, release="v1")
    assert (row["imported"], row["reused"], row["missing"]) == (3, 197, 0)
    assert foldkin.verify(bench.store).is_empty()


def test_without_a_model_it_takes_a_flag_and_later_runs_say_so(bench, caplog):
    toy = bench.make_classifier(layers=(4,))
    file = write_h5(bench, vectors_of(bench, bench.domains))
    options = {"classifier": toy, "model": without_model}
    with pytest.raises(InputError, match=r"--unchecked.*no such model"):
        bring(bench, file, bench.domains, **options)
    with pytest.raises(InputError, match="must come from --classifier"):
        bring(bench, file, bench.domains, unchecked=True)
    row = bring(bench, file, bench.domains, unchecked=True, **options)
    assert (row["imported"], row["checked"], row["precision"]) == (200, 0, "int8")
    foldkin.gc(bench.store, delete=True)
    assert bench.annotate(bench.domains, **options)["accepted"].sum() == 10
    assert bench.summary["unchecked"]
    assert "imported with --unchecked" in caplog.text


def test_it_asks_for_the_sequences_by_their_option(bench):
    with pytest.raises(InputError, match="Give the --sequences"):
        bring(bench, write_h5(bench, vectors_of(bench, bench.domains)), None)


def test_unchecked_vectors_never_join_sound_ones(bench):
    bench.embed({"other": "MKVL"})
    file = write_h5(bench, vectors_of(bench, bench.domains))
    toy = bench.make_classifier(layers=(4,))
    with pytest.raises(InputError, match="a store of their own"):
        bring(bench, file, bench.domains, classifier=toy, unchecked=True)
    assert not Store(bench.store).catalog.unchecked


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"d0": np.ones(1024)}, "expected 32 numbers for 'd0'.*found 1024"),
        ({"P12345": np.ones(32)}, "first id is 'd0', and the file's first name is 'P12345'"),
        ({"d0": np.ones((2, 2, 32))}, r"shape \(2, 2, 32\)"),
        ({"d0": np.array(["text"])}, "floats for 'd0'"),
        ({"d0": np.array([{}])}, "pickle"),
        ({"d0": np.ones((3, 32))}, "one such for each of its"),
        ({"id": ["d0"], "embedding": np.ones((2, 32))}, "a vector an id"),
        ({}, "holds no vectors"),
    ],
)
def test_wrong_contents_are_named(bench, arrays, message):
    with pytest.raises(InputError, match=message):
        bring(bench, write_npz(bench, arrays), bench.domains)


@pytest.mark.parametrize("name", ["cut.h5", "cut.npz", "cut.parquet", "cut.h5.gz"])
def test_a_file_that_cannot_be_read_leaves_no_store(bench, name):
    whole = write_h5(bench, vectors_of(bench, bench.domains)).read_bytes()
    (bench.folder / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=name):
        bring(bench, bench.folder / name, bench.domains)
    assert not bench.store.exists()


def test_from_s3_to_s3(bench, bucket):  # noqa: F811
    with open_output(f"{bucket}/vectors.h5") as file:
        file.write(write_h5(bench, vectors_of(bench, bench.domains)).read_bytes())
    row = bring(bench, f"{bucket}/vectors.h5", bench.domains, store=f"{bucket}/store")
    assert row["imported"] == 200


def test_the_command_line_on_a_small_t5(bench):
    """Tells two checkpoints of one shape apart, with a real encoder."""
    right, wrong = (write_prott5(bench.folder / f"t5-{seed}", seed=seed) for seed in (0, 1))
    fasta = write_fasta(bench.folder / "in.fasta", random_domains(30, lengths=(20, 60)))
    made = foldkin.embed(fasta, model=right, precision="fp32")
    file = write_h5(bench, dict(zip(made["id"], made["embedding"].to_numpy(), strict=True)))
    command = ["import", "embeddings", file, "--sequences", fasta, "--store", bench.store]
    command += ["-o", bench.folder / "counts.tsv", "--model"]
    assert "are not those" in str(CliRunner().invoke(app, map(str, [*command, wrong])).exception)
    assert CliRunner().invoke(app, map(str, [*command, right])).exit_code == 0
    counts = pl.read_csv(bench.folder / "counts.tsv", separator="\t")
    assert counts["imported", "precision"].rows() == [(30, "fp32")]


def test_real_prott5_files(bench, shared_data):
    """The toxins' sequences are not at hand, so each id gets a made-up one."""
    folder = shared_data / "prott5"
    toy = toy_classifier(np.eye(2, 1024), space=toy_space(1024), layers=(2,))
    options = {"classifier": toy, "model": without_model}
    ids = pl.read_csv(folder / "3FTx.csv", infer_schema=False)["identifier"]
    toxins = dict(zip(ids, random_domains(len(ids)).values(), strict=True))
    fasta = write_fasta(bench.folder / "toxins.fasta", toxins)
    row = bring(bench, folder / "3FTx_prott5.h5", fasta, unchecked=True, **options)
    assert (row["imported"], row["unused"]) == (1421, 0)

    fasta = write_fasta(bench.folder / "peptides.fasta", {"test_case 1": "PROTEIN"})
    bring(bench, folder / "prottrans_t5_bfd.npz", fasta, unchecked=True, **options)
    (vector,) = bench.embed(fasta, **options)["embedding"].to_numpy()
    with np.load(folder / "prottrans_t5_bfd.npz") as residues:
        assert vector == pytest.approx(residues["test_case 1"].mean(axis=0), abs=1e-3)
