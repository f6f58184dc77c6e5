import hashlib

import h5py
import numpy as np
import polars as pl
import pytest
from scipy.special import softmax
from typer.testing import CliRunner

import foldkin
from foldkin import InputError
from foldkin.classification import load_classifier
from foldkin.cli import app
from tests.classification.toys import predict
from tests.encoders.checkpoints import write_prott5
from tests.importing.keras_files import unpack
from tests.stand_in import StandIn, random_domains, write_fasta

# As text, 100 sorts before 20.
CLASSES = ["1.10.8.100", "1.10.8.20", "2.60.40.10", "3.40.50.720", "other"]
MODEL = StandIn(width=16)


@pytest.fixture
def labels(tmp_path):
    sets = {"Train": [3, 1, 3], "Val": [2, 1], "Test": [0]}
    for name, classes in sets.items():
        rows = "".join(f"{row},{CLASSES[class_]}\n" for row, class_ in enumerate(classes))
        (tmp_path / f"Y_{name}_SF.csv").write_text(",SF\n" + rows)
    return [tmp_path / f"Y_{name}_SF.csv" for name in sets]


@pytest.mark.parametrize("name", ["paper", "repository"])
def test_the_calls_are_those_of_keras(tmp_path, labels, name):
    file, output = unpack(f"{name}.h5", tmp_path), tmp_path / "mine.safetensors"
    foldkin.import_cathe(file, labels, output=output, model=MODEL)
    classifier = load_classifier(output)
    assert (classifier.name, classifier.layers, classifier.space) == ("mine", (4,), MODEL.space())
    assert hashlib.sha256(file.read_bytes()).hexdigest() in classifier.metadata.imported_from

    with np.load(unpack("predictions.npz", tmp_path)) as keras:
        calls, expected = predict(classifier, {4: keras["inputs"]}), keras[name]
    best = expected.argmax(axis=1)
    assert calls["superfamily"].to_list() == [CLASSES[class_] for class_ in best]
    # The probability is that of a right superfamily, which `other` never is.
    chances = np.where(best == CLASSES.index("other"), 0, expected.max(axis=1))
    assert chances.any()
    np.testing.assert_allclose(calls["probability"], chances, atol=1e-5)


def test_the_classes_and_the_width_must_fit(tmp_path, labels):
    file, output = unpack("paper.h5", tmp_path), tmp_path / "cathe.safetensors"
    with pytest.raises(InputError, match=r"5 outputs, but the label files give 4"):
        foldkin.import_cathe(file, labels[:2], output=output, model=MODEL)
    with pytest.raises(InputError, match="vectors of 16 numbers, and stand-in-0 gives 32"):
        foldkin.import_cathe(file, labels, output=output, model=StandIn())
    with pytest.raises(InputError, match="give the label files"):
        foldkin.import_cathe(file, [], output=output, model=MODEL)
    with pytest.raises(InputError, match="written over"):
        foldkin.import_cathe(file, labels, output=labels[0], model=MODEL)
    assert not output.exists()


@pytest.mark.parametrize("model", ["prot_t5_xl_uniref50", "prot_t5_xl_half_uniref50-enc"])
def test_u50_is_refused_by_its_id_without_a_download(tmp_path, labels, model, monkeypatch):
    monkeypatch.setattr("foldkin.commands.import_cathe.load_encoder", pytest.fail)
    with pytest.raises(InputError, match="is ProtT5-U50"):
        foldkin.import_cathe(unpack("paper.h5", tmp_path), labels, model=f"Rostlab/{model}")


def test_u50_is_told_from_bfd_by_its_vector(tmp_path, labels, shared_data, monkeypatch, caplog):
    """The stand-in answers with the start of each real model's published vector of PROTEIN."""
    file = unpack("paper.h5", tmp_path)

    def import_with(published):
        with np.load(shared_data / "prott5" / f"prottrans_t5_{published}.npz") as residues:
            vector = residues["test_case 1"].mean(axis=0)[:16]
        monkeypatch.setattr(StandIn, "vectors", lambda *_: np.tile(vector, (4, 1)))
        foldkin.import_cathe(file, labels, model=MODEL)

    with pytest.raises(InputError, match="is ProtT5-U50"):
        import_with("xl_u50")
    import_with("bfd")
    assert "not ProtT5-BFD" not in caplog.text


def test_import_annotate_and_calibrate_on_a_small_t5(tmp_path, labels, caplog):
    def run(*arguments):
        result = CliRunner().invoke(app, map(str, arguments), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    def annotate(classifier, *options):
        calls = tmp_path / "calls.parquet"
        run("annotate", queries, "--classifier", classifier, *common, *options, "-o", calls)
        return pl.read_parquet(calls)

    common = "--precision", "fp32", "--store", tmp_path / "store"
    model = write_prott5(tmp_path / "t5", width=16, depth=2, heads=2)
    domains = random_domains(400, lengths=(10, 30))
    queries = write_fasta(tmp_path / "queries.fasta", dict(list(domains.items())[:100]))
    file, imported = unpack("paper.h5", tmp_path), tmp_path / "cathe.safetensors"
    vectors = foldkin.embed(domains, model=model, precision="fp32")["embedding"].to_numpy()
    expected = fit_to(file, vectors)
    best, chances = np.array(CLASSES)[expected.argmax(axis=1)], expected.max(axis=1)

    run("import", "cathe", file, *labels, "--model", model, "-o", imported)
    assert "not ProtT5-BFD" in caplog.text
    calls = annotate(imported)
    assert calls["superfamily"].to_list() == best[:100].tolist()
    assert calls["expected_error"].null_count() == 100
    assert not calls["accepted"].any()
    passes = ((chances > 0.9) & (best != "other"))[:100]
    assert 10 < passes.sum() < 90
    assert annotate(imported, "--min-probability", 0.9)["accepted"].to_list() == passes.tolist()

    # Here the network is right just when it is sure. The rest are of an unknown superfamily.
    truths = np.where((chances > 0.7) & (best != "other"), best, "4.10.5.10")
    held_out = {f"{id_} {truth}": domains[id_] for id_, truth in zip(domains, truths, strict=True)}
    fasta = write_fasta(tmp_path / "held-out.fasta", dict(list(held_out.items())[100:]))
    calibrated = tmp_path / "calibrated.safetensors"
    run("calibrate", fasta, "--classifier", imported, "--variants", 0, *common, "-o", calibrated)
    calls = annotate(calibrated, "--max-error", 0.05, "--unknown-share", 0.3)
    assert calls["superfamily"].to_list() == best[:100].tolist()
    assert calls["accepted"].equals(calls["expected_error"] <= 0.05, check_names=False)
    is_right = (calls["superfamily"] == pl.Series(truths[:100])).filter(calls["accepted"])
    assert len(is_right) >= passes.sum()
    assert is_right.mean() >= 0.9


def fit_to(file, vectors):
    """Rescale the paper's network so that it tells these vectors apart. Returns its predictions."""
    with h5py.File(file, "r+") as hdf5:
        names = "dense", "batch_normalization", "dense_1"
        hidden, norm, last = (hdf5[f"model_weights/{name}/{name}"] for name in names)
        hidden["bias:0"][:] = -vectors.mean(axis=0) @ hidden["kernel:0"][:]
        units = np.maximum(vectors @ hidden["kernel:0"][:] + hidden["bias:0"][:], 0)
        norm["moving_mean:0"][:], norm["moving_variance:0"][:] = units.mean(0), units.var(0)
        last["kernel:0"][:] *= 2
        units = (units - units.mean(0)) / np.sqrt(units.var(0) + 1e-3)
        units = units * norm["gamma:0"][:] + norm["beta:0"][:]
        return softmax(units @ last["kernel:0"][:] + last["bias:0"][:], axis=1)
