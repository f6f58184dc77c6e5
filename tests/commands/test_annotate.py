import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import foldkin
from foldkin.schemas import tables
from tests.classification.toys import predict
from tests.stand_in import StandIn, random_domains
from tests.workbench import as_stored

pytestmark = pytest.mark.usefixtures("small_shards")


def assert_calls_of(classifier, model, domains, table):
    """The stored calls are those of the classifier run directly on all the vectors."""
    vectors = {n: as_stored(model.vectors(domains.values(), n)) for n in classifier.layers}
    direct = predict(classifier, vectors, np.array(list(map(len, domains.values()))))
    assert_frame_equal(table.select(direct.columns), direct, abs_tol=1e-4)


def test_calls_follow_the_published_columns(bench):
    table = bench.annotate(bench.domains | {"bad": "MK?L"})
    assert list(table.schema.items()) == list(tables()["calls"].items())
    assert_calls_of(bench.classifier, bench.model, bench.domains, table[:-1])
    assert table["accepted"].to_list() == [True] * 10 + [False] * 191
    assert table.row(-1)[:5] == ("bad", None, None, None, False)
    assert bench.summary["accepted"] == 10
    assert 0 < bench.summary["error_bound"] < 1


def test_a_new_release_embeds_and_classifies_only_new_sequences(bench):
    old = bench.annotate(bench.domains, release="old")
    kept = dict(list(bench.domains.items())[::-2])
    later = random_domains(7, seed=1, prefix="new") | kept
    table = bench.annotate(later, release="new")
    assert (bench.summary["embedded"], bench.summary["classified"]) == (7, 7)
    assert_calls_of(bench.classifier, bench.model, later, table)
    assert foldkin.annotate(store=bench.store, release="old").equals(old)


def test_a_new_classifier_on_stored_layers_embeds_nothing(bench):
    # The layers come from runs in other orders, so no two of their shards line up.
    bench.embed(bench.domains, layers=[1], release="v1")
    bench.embed(dict(sorted(bench.domains.items(), key=lambda item: item[1])), layers=[3])
    classifier = bench.make_classifier("other layers", layers=(1, 3))
    table = bench.annotate(None, release="v1", classifier=classifier, model="no/such-model")
    assert (bench.summary["embedded"], bench.summary["classified"]) == (0, 200)
    assert_calls_of(classifier, bench.model, bench.domains, table)


def test_another_error_rate_needs_no_new_calls(bench):
    strict = bench.annotate(bench.domains, max_error=1e-9)
    loose = bench.annotate(bench.domains, max_error=0.01)
    assert bench.summary["classified"] == 0
    assert (strict["accepted"].sum(), loose["accepted"].sum()) == (0, 10)


def test_another_unknown_share_gives_other_expected_errors(bench):
    few = bench.annotate(bench.domains, unknown_share=0.1)["expected_error"]
    many = bench.annotate(bench.domains, unknown_share=0.9)["expected_error"]
    assert (bench.summary["embedded"], bench.summary["classified"]) == (0, 0)
    assert not np.allclose(few, many)


def test_calls_from_narrow_vectors_do_not_serve_a_wider_precision(bench):
    model = bench.model_with(auto="int8")
    bench.annotate(bench.domains, model=model)
    bench.annotate(bench.domains, model=model, precision="fp32")
    assert (bench.summary["classified"], bench.summary["precisions"]) == (200, ["fp32"])


def test_a_model_of_another_space_is_refused(bench):
    with pytest.raises(foldkin.InputError, match="needs vectors of stand-in-0"):
        bench.annotate(bench.domains, model=StandIn(seed=1))
    assert not bench.shards("vectors")
    assert foldkin.verify(bench.store).is_empty()


def test_embedding_for_a_classifier_fills_its_space(bench):
    bench.embed(bench.domains, classifier=bench.classifier)
    bench.annotate(bench.domains)
    assert bench.summary["embedded"] == 0
    with pytest.raises(foldkin.InputError, match="the classifier decides"):
        bench.embed(bench.domains, classifier=bench.classifier, layers=[1])


def test_a_release_with_two_classifiers_needs_a_choice(bench):
    bench.annotate(bench.domains, release="v1")
    bench.annotate(None, release="v1", classifier=bench.make_classifier("second", first=5))
    with pytest.raises(foldkin.InputError, match="toy and second"):
        foldkin.annotate(store=bench.store, release="v1")


def test_names_are_added(bench):
    names = bench.folder / "names.txt"
    names.write_text("# CATH\n1.10.8.10    1oaiA00    :DNA helicase RuvA subunit\n")
    table = bench.annotate(bench.domains, names=names)
    assert table["name"][:2].to_list() == ["DNA helicase RuvA subunit", None]


def test_a_file_holds_the_same_table(bench):
    table = bench.annotate(bench.domains)
    assert bench.annotate(bench.domains, output=bench.folder / "calls.parquet") is None
    assert pl.read_parquet(bench.folder / "calls.parquet").equals(table)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pfam_29.0.seed", "pfam_32.0.seed", 185),
        ("v2.2_PF12464.stockholm.gz", "v2.4.0_PF12464.stockholm.gz", 1805),
    ],
)
def test_real_pfam_updates_embed_exactly_the_new_sequences(bench, shared_data, old, new, expected):
    releases = shared_data / "formats/pfam/releases"
    before = bench.annotate(releases / old, release="old")
    after = bench.annotate(releases / new, release="new")
    assert (bench.summary["embedded"], bench.summary["classified"]) == (expected, expected)
    assert_frame_equal(after, bench.annotate(releases / new, store=None), abs_tol=1e-4)
    changes = foldkin.diff("old", "new", store=bench.store)
    assert set(before["id"]) - set(after["id"]) <= set(changes["old_id"])
    assert set(after["id"]) - set(before["id"]) <= set(changes["new_id"])
