import json

import numpy as np
import pytest

import foldkin
from foldkin.classification import load_classifier
from foldkin.errors import InputError
from foldkin.homology import MMSEQS
from tests.encoders.checkpoints import write_prott5
from tests.homology.samples import mutate, protein, require
from tests.stand_in import StandIn, write_fasta

ALPHABETS = {"1.10": "ADEFHK", "1.1": "ILMNPQ", "007": "RSVWYG"}


def draw(prefix, per_label, seed, alphabets=ALPHABETS):
    """Map `ID LABEL` to a sequence. Labels differ in composition, which random weights can see."""
    random = np.random.default_rng(seed)
    return {
        f"{prefix}{number}-{label} {label}": "".join(random.choice(list(letters), 40))
        for label, letters in alphabets.items()
        for number in range(per_label)
    }


def without_labels(domains):
    return {header.split()[0]: sequence for header, sequence in domains.items()}


@pytest.fixture(autouse=True)
def mmseqs_only_where_named(request):
    if "mmseqs" in request.node.originalname:
        require(MMSEQS)
    else:
        request.getfixturevalue("without_mmseqs")


@pytest.fixture
def model(tmp_path):
    return StandIn(log=tmp_path / "embedded.log")


def test_train_then_annotate_on_a_t5_in_prott5s_layout(tmp_path):
    model = write_prott5(tmp_path / "t5")
    training = write_fasta(tmp_path / "train.fasta", draw("t", 20, 0))
    validation = [
        write_fasta(tmp_path / "val.fasta", draw("v", 30, 1)),
        write_fasta(tmp_path / "novel.fasta", draw("n", 60, 2, {"9.9": "ACDEFGHIKLMNPQRSTVWY"})),
    ]
    output, summary = tmp_path / "mine.safetensors", tmp_path / "run.json"

    trained = foldkin.train(
        training,
        validation=validation,
        output=output,
        model=model,
        layers=[1, 3],
        summary=summary,
        variants=0,
    )
    queries = draw("q", 10, 3)
    calls = foldkin.annotate(queries, classifier=output, max_error=0.05)

    assert calls["superfamily"].to_list() == [header.split()[1] for header in queries]
    assert calls["accepted"].sum() >= 25
    assert (trained.name, trained.layers) == ("mine", (1, 3))
    assert trained.id == load_classifier(output).id
    assert trained.metadata.provenance.validation.files == ("novel.fasta", "val.fasta")
    assert json.loads(summary.read_text())["embedded"] == 210
    with pytest.raises(InputError):
        foldkin.annotate(queries, classifier=output, model=write_prott5(tmp_path / "new", seed=1))


def test_a_table_and_another_order_give_the_same_classifier_from_stored_vectors(tmp_path, model):
    training, validation = draw("t", 5, 0), draw("v", 5, 1)
    table = tmp_path / "labels.tsv"
    table.write_text("id\tlabel\n" + "\n".join([*training, *validation]).replace(" ", "\t"))
    options = {"model": model, "store": tmp_path / "store", "variants": 4}

    first = foldkin.train(training, validation=validation, **options)
    backwards = dict(reversed(without_labels(training).items()))
    second = foldkin.train(
        backwards, validation=without_labels(validation), labels=table, **options
    )

    assert first.labels == ("007", "1.1", "1.10")
    assert first.id == second.id
    assert len(model.embedded()) == len(set(model.embedded())) > 30


def test_leaks_contradictions_and_rejects_are_left_out_with_a_warning(model, caplog):
    training, validation = draw("t", 5, 0), draw("v", 5, 1)
    validation["leak 1.10"] = training["t0-1.10 1.10"]
    training |= {"twin 007": training["t0-1.1 1.1"], "broken 007": "MK*VL"}

    provenance = foldkin.train(training, validation=validation, model=model).metadata.provenance

    assert (provenance.training.domains, provenance.validation.domains) == (14, 15)
    for warning in ("'leak'", "different labels", "'broken'", "can accept no call", "MMseqs2"):
        assert warning in caplog.text


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": without_labels(draw("t", 2, 0))}, r"t0-1\.10"),
        ({"inputs": draw("t", 2, 0, {"1.10": "ADEFHK"})}, "two labels"),
        ({"validation": draw("t", 2, 0)}, "no validation domain is left"),
        ({"validation": draw("v", 2, 1, {"x": "ADEFHK"})}, "no validation domain has a label"),
        ({"inputs": draw("t", 2, 0) | {"t0-007 007 again": "MKVLEE"}}, "two sequences"),
        ({"labels": {"nobody": "1.10"}}, "nobody"),
        ({"seed": -1}, "--seed"),
        ({"variants": -1}, "--variants"),
        ({"head": "forest"}, "--head"),
        ({"head": "network", "cross_fit": True}, "cosine head"),
        ({"cross_fit": True}, "apt-get install mmseqs2"),
    ],
)
def test_mistakes_are_refused_before_any_embedding(model, changes, message):
    options = {"inputs": draw("t", 2, 0), "validation": draw("v", 2, 1), "model": model} | changes

    with pytest.raises(InputError, match=message):
        foldkin.train(**options)

    assert not model.embedded()


def test_an_input_is_never_written_over(tmp_path, model):
    path = write_fasta(tmp_path / "train.fasta", draw("t", 2, 0))

    with pytest.raises(InputError, match="written over"):
        foldkin.train(path, validation=draw("v", 2, 1), output=path, model=model)


@pytest.mark.parametrize("head", ["network", "logistic"])
def test_the_papers_heads_train_and_name_a_nearest_domain(tmp_path, head):
    model = write_prott5(tmp_path / "t5")
    trained = foldkin.train(draw("t", 300, 0), validation=draw("v", 20, 1), model=model, head=head)

    queries = draw("q", 10, 3)
    calls = foldkin.annotate(queries, classifier=trained, unknown_share=0, max_error=0.1)

    truth = [header.split()[1] for header in queries]
    assert calls["superfamily"].to_list() == truth
    assert calls["nearest"].str.extract(r"^t\d+-(.*)").to_list() == truth
    assert calls["accepted"].any()
    assert trained.metadata.provenance.recipe == head


def test_with_mmseqs_it_learns_from_validation_and_counts_each_cluster_once(model):
    families = {f"f{n}": f"label{n % 4}" for n in range(24)}
    training = {
        f"{name}-{copy} {label}": mutate(protein(n), 0.1, copy)
        for n, (name, label) in enumerate(families.items())
        for copy in range(5)
    }
    validation = {f"v{n} label{n % 4}": protein(100 + n) for n in range(8)}

    trained = foldkin.train(training, validation=validation, model=model, variants=0)

    assert trained.metadata.provenance.cross_fitted
    assert len(trained.members.ids) == 128
    assert (~trained.evidence.is_unknown).sum() == 24 + 8


def test_with_mmseqs_near_copies_are_one_piece_of_evidence(bench):
    label = bench.classifier.labels[0]
    copies = {f"c{n} {label}": mutate(protein(n % 3), 0.02, n) for n in range(90)}

    new = foldkin.calibrate(copies, classifier=bench.classifier, model=bench.model)

    assert len(new.evidence.scores) == 3


def test_calibrating_keeps_the_guesses_and_leaves_out_what_was_trained_on(tmp_path, caplog):
    model, training = write_prott5(tmp_path / "t5"), draw("t", 20, 0)
    old = foldkin.train(training, validation=draw("v", 2, 1), model=model, name="old")
    strangers = draw("n", 200, 2, {"9.9": "ACDEFGHIKLMNPQRSTVWY"})
    output = tmp_path / "new.safetensors"

    new = foldkin.calibrate(training | draw("c", 100, 4) | strangers, classifier=old, output=output)

    before, after = (
        foldkin.annotate(draw("q", 10, 3), classifier=classifier, max_error=0.02)
        for classifier in (old, output)
    )
    assert before["superfamily"].equals(after["superfamily"])
    assert before["accepted"].sum() == 0 < 25 <= after["accepted"].sum()
    assert (new.name, new.metadata.calibrated_on.domains) == ("old-calibrated", 500)
    assert "Records that old was trained on are left out: 60" in caplog.text
    with pytest.raises(InputError, match="no validation domain is left"):
        foldkin.calibrate(training, classifier=old)
