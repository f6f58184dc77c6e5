from pathlib import Path

import polars as pl

from foldkin.schemas import documents, tables
from foldkin.store import Store


def test_the_published_schemas_are_current():
    folder = Path(__file__).parents[1] / "schemas"
    published = {path.name: path.read_text() for path in folder.glob("*.json")}
    assert published == documents(), "run `python -m foldkin.schemas schemas`"


def test_stored_files_have_the_published_columns(bench):
    assert bench.embed(bench.domains, release="v1").columns == list(tables()["vectors"])
    bench.annotate(None, release="v1")
    (part,) = Store(bench.store).release("v1").parts
    files = {
        "stored records": part.records,
        "stored sequences": part.sequences,
        "stored vectors": bench.shards("vectors")[0].data,
        "stored calls": bench.shards("calls")[0].data,
    }
    for table, file in files.items():
        assert pl.read_parquet(bench.path(file)).columns == list(tables()[table])
