import polars as pl
import pytest

from foldkin.errors import InputError
from foldkin.sequences import read_labels, read_records, with_labels
from tests.sequences.reading import write

DOMAIN_LIST = """# FILE FORMAT:  Cath List File (CLF) Format 2.0
1abcA01     1    10     8    10     1     1     1     1     1    59 1.000
2xyzB00     3    40    50   300    12     1     1     1     2   169 999.000
"""
SUPERFAMILIES = {"1abcA01": "1.10.8.10", "2xyzB00": "3.40.50.300"}


def labels_of(tmp_path, headers, table=None):
    fasta = write(tmp_path / "in.fasta", "".join(f">{header}\nMKVL\n" for header in headers))
    return list(with_labels(pl.concat(read_records(fasta)), table)["label"])


@pytest.mark.parametrize("gap", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("start", ["", "domain C A T H\n\n"])
def test_the_domain_list_gives_superfamilies(tmp_path, gap, start):
    rows = "".join(gap.join(line.split()) + "\r\n" for line in DOMAIN_LIST.splitlines()[1:])
    assert read_labels(write(tmp_path / "list.txt", start + rows)) == SUPERFAMILIES


def test_the_real_domain_list(shared_data):
    path = shared_data / "formats" / "cath" / "CathDomainList"
    rows = [line.split() for line in path.read_text().splitlines() if line[0] != "#"]
    assert read_labels(path) == {row[0]: ".".join(row[1:5]) for row in rows}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (DOMAIN_LIST + "3defA00     2    60    40     1", "line 4: expected a row of CATH's"),
        ("3defA00 2 60 40\n" + DOMAIN_LIST, "line 1: expected a row of CATH's"),
        (DOMAIN_LIST + "1abcA01 1 10 8 20 1 1 1 1 1 59 1.000", "line 4: the id '1abcA01'"),
    ],
)
def test_a_damaged_domain_list_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(tmp_path / "list.txt", content))


def test_a_table_matches_ids_before_accessions(tmp_path):
    headers = ["cath|4_4_0|1abcA01/1-20", "2xyzB00 ignored", "cath|4_4_0|9zzzA00/1-9"]
    table = write(tmp_path / "list.txt", DOMAIN_LIST)
    assert labels_of(tmp_path, headers, table) == [*SUPERFAMILIES.values(), None]
    assert labels_of(tmp_path, headers[:1], {"1abcA01": "x", headers[0]: "y"}) == ["y"]


def test_headers_give_their_family_or_else_their_second_word(tmp_path):
    headers = [
        "d1dlwa_ a.1.1.1 (A:) Protozoan hemoglobin",
        "A0A7L1FGH7_SYLBO/154-189 A0A7L1FGH7.1 PF10417.14;1-cysPrx_C;",
    ]
    assert labels_of(tmp_path, headers) == ["a.1.1.1", "PF10417"]
