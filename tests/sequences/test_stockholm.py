import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldkin.errors import InputError
from tests.sequences.reading import GENE, block_size, pairs, read, write

TWO_FAMILIES = """\
# STOCKHOLM 1.0
#=GF AC   PF00134.25
#=GS b/1-7 AC Q10654.3
#=GS b/1-7 DE Cyclin
#=GS b/1-7 DE B3

b/1-7   MYL--
#=GR b/1-7 SS HHH--
a       mk?..
#=GC SS_cons HHH--

b/1-7   KI.KN
a       ...VL
//
# STOCKHOLM 1.0
b/1-7   WY
#=GF AC 3.30.160.60
//
# STOCKHOLM 1.0
c\tWYW
//
"""


@pytest.mark.parametrize("block", [1, 50, 10_000])
def test_families_keep_their_own_sequences_and_annotations(tmp_path, block):
    with block_size(block):
        records = read(write(tmp_path / "a.sto", TWO_FAMILIES))
    columns = ["id", "description", "sequence", "accession", "range", "family", "line"]
    assert records.select(columns).rows() == [
        ("b/1-7", "Cyclin B3", "MYLKIKN", "Q10654.3", "1-7", "PF00134", 7),
        ("a", "", None, None, None, "PF00134", 9),
        ("b/1-7", "", "WY", None, "1-7", "3.30.160.60", 16),
        ("c", "", "WYW", None, None, None, 20),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TWO_FAMILIES.removesuffix("//\n"), "starts at line 19, found the end of the file"),
        (TWO_FAMILIES.replace("//\n", "", 1), "starts at line 1, found another .* line 14"),
        (TWO_FAMILIES + "# STOCKHOLM 1.0\n#=GF ID cut\n", "starts at line 22"),
        ("# STOCKHOLM 1.0\n#=GF ID empty\n//\n", "no sequences"),
        (f"# STOCKHOLM 1.0\nrna {GENE.replace('T', 'U')}\n//\n", "DNA or RNA"),
    ],
    ids=range(5),
)
def test_broken_files_are_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write(tmp_path / "a.sto", content))


def test_an_id_twice_in_a_block_is_not_joined(tmp_path):
    path = write(tmp_path / "a.sto", "# STOCKHOLM 1.0\na MK\nb WY\na VL\n//\n")
    assert pairs(path) == [("a", "MK"), ("b", "WY"), ("a", "VL")]


def test_a_sequence_that_lacks_a_block_is_rejected(tmp_path):
    records = read(write(tmp_path / "a.sto", "# STOCKHOLM 1.0\na MK\nb WY\n\na VL\n//\n"))
    assert records["sequence"].to_list() == ["MKVL", None]
    assert "missing from some blocks" in records["status"][1]


def test_wide_alignments_count_residues_not_columns(tmp_path):
    gappy, long = "M" + "." * 300_000 + "K", "W" * 300_002
    path = write(tmp_path / "a.sto", f"# STOCKHOLM 1.0\na {gappy}\nb {long}\nc\n//\n")
    assert read(path)["status"].to_list() == [
        "ok",
        "longer than the limit of 100,000 residues",
        "no residues",
    ]


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    families=st.lists(
        st.dictionaries(
            st.text("ab\u00e9|", min_size=1, max_size=2),
            st.text("MKvl-.", min_size=9, max_size=9),
            min_size=1,
            max_size=4,
        ),
        min_size=1,
        max_size=3,
    ),
    width=st.integers(3, 9),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    block=st.integers(20, 200),
)
def test_written_alignments_read_back(tmp_path_factory, families, width, newline, block):
    lines, expected = [], []
    for number, family in enumerate(families):
        lines += ["# STOCKHOLM 1.0", f"#=GF AC PF{number:05}.1"]
        for start in range(0, 9, width):
            lines += ["", *(f"{id_}  {row[start : start + width]}" for id_, row in family.items())]
        lines += [*(f"#=GS {id_} AC {number}{id_}" for id_ in family), "//"]
        expected += [
            (
                id_,
                "".join(filter(str.isalpha, row)).upper() or None,
                f"{number}{id_}",
                f"PF{number:05}",
            )
            for id_, row in family.items()
        ]
    path = write(tmp_path_factory.getbasetemp() / "fuzz.sto", newline.join(lines))
    with block_size(block):
        assert read(path).select("id", "sequence", "accession", "family").rows() == expected
