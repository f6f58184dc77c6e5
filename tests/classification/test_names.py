import pytest

from foldkin.classification import read_names
from foldkin.errors import InputError


def test_caths_own_file(shared_data):
    names = read_names(shared_data / "cath" / "cath-names-v4_4_0.txt")

    assert names["1"] == "Mainly Alpha"
    assert names["1.10.8.10"] == "Ubiquitin-associated (UBA) domain"
    assert "1.10.8.50" not in names


def test_names_keep_their_colons_and_lose_their_line_ends(tmp_path):
    path = tmp_path / "names.txt"
    path.write_bytes(
        b"# FILE NAME: x\r\n1.10.8.10  1oaiA00  :Chain: A\r\n1.10.8.20  1oizA01  :\r\n"
    )

    assert read_names(path) == {"1.10.8.10": "Chain: A"}


def test_another_kind_of_file_is_refused(tmp_path):
    path = tmp_path / "domains.fasta"
    path.write_text(">a\nMKV\n")

    with pytest.raises(InputError, match=r"domains\.fasta.*cath-names"):
        read_names(path)
