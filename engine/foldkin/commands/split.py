"""`foldkin split`: labelled domains to a training set and remote validation and test sets."""

import logging
from os import PathLike
from pathlib import Path

import polars as pl

from foldkin.classification import OTHER
from foldkin.errors import InputError
from foldkin.homology import BLAST, MMSEQS, Similarity
from foldkin.sequences import Inputs, LabelTable, check_ids, place_of, read_records, with_labels
from foldkin.splitting import SETS, SplitSettings, assign_sets
from foldkin.storage import Folder, open_folder
from foldkin.tables import write_table

logger = logging.getLogger(__name__)

SPLIT_SCHEMA = pl.Schema(dict.fromkeys(("id", "label", "set", "status", "input_label"), pl.String))
TABLE = "split.tsv"
# The table is deleted first and written last, so it marks a whole split.
FILES = (TABLE, *(f"{name}.fasta" for name in SETS))


def split(
    inputs: Inputs,
    *,
    output: str | PathLike[str],
    labels: LabelTable | None = None,
    identity: float = Similarity.identity,
    overlap: float = Similarity.overlap,
    top: int | None = None,
    min_clusters: int = 2,
    other: int | None = None,
    withhold: float = 0.1,
    queries: int | None = None,
    blast: bool = False,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
) -> pl.DataFrame:
    """Split domains so that none held out is similar to a training domain, or to another held out.

    Writes a FASTA file for each set that has members, and `split.tsv`. Needs MMseqs2. The
    sequences are held in memory.

    Args:
        inputs: the domains, each labelled by its header.
        output: a folder or an `s3://` prefix.
        labels: a table, CATH's domain list or a mapping, in place of the headers' labels.
        identity, overlap: the fractions from which two sequences count as similar.
        top: how many of the largest labels become classes; by default, all that qualify.
        min_clusters: the sequence clusters that a label needs to qualify.
        other: the most domains in `other`, which pools the labels that are no class; by default,
            as many as the largest class has.
        withhold: the share of labels that are kept out of training, for the novel sets.
        queries: the most domains in each of `val` and `test`; by default a tenth of the clusters,
            up to 5,000. The two novel sets together get at most twice as many.
        blast: also count the pairs that BLAST finds similar.
        seed: for every random choice.
        threads: for the outside programs; by default, one a core.
        overwrite: replace an earlier split in `output`.

    Returns:
        The rows of `split.tsv`, one a record in input order: `id`, `label` (its class), `set`
        (null if none), `status` (`ok`, or why it has no set) and `input_label`.
    """
    settings = SplitSettings(
        similarity=Similarity(identity, overlap),
        top=top,
        min_clusters=min_clusters,
        other=other,
        withhold=withhold,
        queries=queries,
        blast=blast,
        seed=seed,
        threads=threads,
    )
    for package in (MMSEQS, BLAST) if blast else (MMSEQS,):
        package.check()
    folder = open_folder(output)
    if not overwrite:
        _check_unused(folder)
    records = _read(inputs, labels)
    _check_inputs_survive(records, folder)
    _check_writable(folder)

    assigned = assign_sets(records.filter(status="ok"), settings)
    is_used = pl.col("status") == "ok"
    rows = records.join(assigned, on="digest", how="left", maintain_order="left").with_columns(
        label=pl.coalesce("label_right", "label"),
        set=pl.when(is_used).then("set"),
        status=pl.when(is_used).then("status_right").otherwise("status"),
    )
    if overwrite:
        folder.delete(FILES)
    else:
        _check_unused(folder)  # Again, since the search may have taken hours.
    _write(rows, folder)
    return rows.select(SPLIT_SCHEMA.names())


def _read(inputs: Inputs, labels: LabelTable | None) -> pl.DataFrame:
    """All records, with `status` ok for one record of each usable sequence."""
    records = pl.concat(read_records(inputs))
    check_ids(records)
    records = with_labels(records, labels).with_columns(input_label="label")
    records = _with_header_labels(records)

    def reject(condition: pl.Expr, reason: pl.Expr) -> pl.Expr:
        return pl.when(is_ok & condition).then(reason).otherwise("status").alias("status")

    is_ok, id_, label = pl.col("status") == "ok", pl.col("id"), pl.col("label")
    kept_id = id_.min().over("digest", "status")
    for condition, reason in (
        (label.is_null(), pl.lit("it has no label")),
        (label.n_unique().over("digest", "status") > 1, pl.lit("its sequence has several labels")),
        (id_ != kept_id, "the same sequence as " + kept_id),
        (~pl.struct("id", "status").is_first_distinct(), pl.lit("a repeat of an earlier record")),
    ):
        records = records.with_columns(reject(condition, reason))
    if records.filter(is_ok).is_empty():
        raise InputError(
            f"no record can be used. The first is {records['id'][0]!r} ({place_of(records)}): "
            f"{records['status'][0]}."
        )
    return records


def _with_header_labels(records: pl.DataFrame) -> pl.DataFrame:
    """Make each label one word, so that it can be read back from a header."""
    word = pl.col("label").str.replace_all(r"\s+", "_")
    records = records.with_columns(label=word)
    merged = records.filter(pl.col("input_label").n_unique().over("label") > 1)
    if merged.height:
        first, second, *_ = merged.filter(label=merged["label"][0])["input_label"].unique().sort()
        raise InputError(
            f"the labels {first!r} and {second!r} would both be {merged['label'][0]!r} in a FASTA "
            "header. Spell them alike, or rename one."
        )
    is_other = pl.col("label").str.to_lowercase() == OTHER
    return records.with_columns(label=pl.when(is_other).then(pl.lit(OTHER)).otherwise("label"))


def _check_unused(folder: Folder) -> None:
    for name in FILES:
        try:
            folder.read(name)
        except FileNotFoundError:
            continue
        raise InputError(
            f"{folder.uri} already holds {name}. Give another folder, or --overwrite to replace "
            "that split."
        )


def _check_inputs_survive(records: pl.DataFrame, folder: Folder) -> None:
    outputs = {Path(folder.uri, name).resolve() for name in FILES}
    for source in records["source"].unique(maintain_order=True):
        if Path(source).expanduser().resolve() in outputs:
            raise InputError(
                f"the split would replace its own input {source}. Give another folder."
            )


def _check_writable(folder: Folder) -> None:
    folder.write(".probe", b"")
    folder.delete([".probe"])


def _write(rows: pl.DataFrame, folder: Folder) -> None:
    for name in SETS:
        members = rows.filter(set=name)
        if members.height:
            fasta = members.select(pl.format(">{} {}\n{}\n", "id", "label", "sequence").str.join())
            folder.write(f"{name}.fasta", fasta.item().encode())
            size, labels = f"{members.height:,}", f"{members['label'].n_unique():,}"
            logger.info("%s.fasta: domains %s, labels %s.", name, size, labels)
        else:
            logger.info("%s.fasta is not written: the set is empty.", name)
    write_table([rows.select(SPLIT_SCHEMA.names())], f"{folder.uri}/{TABLE}")
    logger.info("Records in no set: %s. %s says why.", f"{rows['set'].null_count():,}", TABLE)
