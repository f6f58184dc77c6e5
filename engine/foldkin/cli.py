"""The `foldkin` program: options in, a call of the Python API, and an exit status out.

Nothing heavy is imported until a command runs, so that `--help` is instant.
"""

import logging
import signal
import sys
from importlib.metadata import version
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import foldkin
from foldkin.errors import FoldkinError, InputError

if TYPE_CHECKING:
    import polars as pl

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
import_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(import_app, name="import", help="Bring in what other tools have made.")


def option(metavar: str, description: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=description, show_default=False)


# Options default to None, and are passed on only if given, so each default stands once, in the API.
# Places are text: a Path would turn s3://bucket into s3:/bucket.
Inputs = Annotated[
    list[str] | None,
    Argument(
        metavar="INPUT",
        help="FASTA or Stockholm files, compressed or not; folders; s3:// or https:// addresses; "
        "or - for standard input. Leave out to use a stored --release.",
        show_default=False,
    ),
]
Output = Annotated[
    str,
    option(
        "FILE",
        "A .tsv, .csv or .parquet table. [default: TSV on standard output]",
        "-o",
        "--output",
    ),
]
Text = str | None
Store = Annotated[Text, option("DIR|s3://...", "Keep vectors and calls here, and reuse them.")]
ExistingStore = Annotated[str, option("DIR|s3://...", "The store.")]
Release = Annotated[Text, option("NAME", "The input's name in the store.")]
Precision = Annotated[
    Text,
    option("NAME", "auto, fp32, bf16, fp16, int8 or fp8. [default: auto, the fastest faithful]"),
]
Workers = Annotated[int | None, option("N", "Worker processes. [default: one a GPU, or 1]")]
Ray = Annotated[Text, option("ADDRESS", "Join this Ray cluster; `local` starts a private one.")]
ShardTimeout = Annotated[
    float | None, option("SECONDS", "Replace a Ray worker stuck for this long. [default: 1800]")
]
Summary = Annotated[Text, option("FILE", "Write the run's figures as JSON.")]
Model = Annotated[Text, option("HUB_ID|DIR", "The language model. [default: ProtT5]")]
Pooling = Annotated[Text, option("NAME", "mean, bos, eos or special. [default: mean]")]
Layers = Annotated[Text, option("N,...", "Layers to pool, counted from 1. [default: the last]")]
Classifier = Annotated[
    Text, option("NAME|PATH", "A bundled classifier or a file. [default: cath-esm2-35m]")
]
SpaceOfClassifier = Annotated[
    Text, option("NAME|PATH", "Use the model, pooling and layers of this classifier.")
]
MovedModel = Annotated[
    Text, option("HUB_ID|DIR", "Where the classifier's model is, if it has moved.")
]
MaxError = Annotated[
    float | None, option("RATE", "Error rate allowed among accepted calls. [default: 0.005]")
]
UnknownShare = Annotated[
    float | None,
    option(
        "SHARE",
        "Share of the input from superfamilies not known to it. "
        "[default: 0.3, or more if the input shows it]",
    ),
]
MinProbability = Annotated[
    float | None, option("P", "For an uncalibrated classifier: accept calls above this.")
]
Labels = Annotated[Text, option("TABLE", "Ids and labels, in place of the headers'.")]
NewClassifier = Annotated[str, option("FILE", "The classifier to write.", "-o", "--output")]
Variants = Annotated[
    int | None, option("N", "Most fragments and fusions to calibrate on. [default: 2000]")
]


def _call(context: typer.Context, *, leave_out: tuple[str, ...] = ()) -> Any:
    """Call the API function of the command's name with the options that were given."""
    given = {
        name: value
        for name, value in context.params.items()
        if value not in (None, [], ()) and name not in leave_out
    }
    if "layers" in given:
        try:
            given["layers"] = [int(layer) for layer in given["layers"].split(",")]
        except ValueError:
            raise InputError(
                f"--layers takes numbers, as in 4,6,8, not {given['layers']!r}."
            ) from None
    words = context.command_path.removeprefix(context.find_root().command_path).split()
    return getattr(foldkin, "_".join(words))(**given)


def _write(table: "pl.DataFrame", output: str = "-") -> None:
    from foldkin.tables import write_table

    write_table([table], output)


def _report(context: typer.Context, output: str) -> "pl.DataFrame":
    from foldkin.tables import check_table_output

    check_table_output(output)
    table = _call(context, leave_out=("output",))
    _write(table, output)
    return table


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"foldkin {version('foldkin')}")
        raise typer.Exit


@app.callback()
def program(
    _: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Embed protein domains, and call their CATH superfamilies at a stated error rate."""


@app.command()
def annotate(
    context: typer.Context,
    inputs: Inputs = None,
    output: Output = "-",
    classifier: Classifier = None,
    max_error: MaxError = None,
    unknown_share: UnknownShare = None,
    min_probability: MinProbability = None,
    names: Annotated[Text, option("FILE", "CATH's names file, for a `name` column.")] = None,
    model: MovedModel = None,
    store: Store = None,
    release: Release = None,
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    shard_timeout: ShardTimeout = None,
    summary: Summary = None,
) -> None:
    """Call each domain's CATH superfamily."""
    _call(context)


@app.command()
def embed(
    context: typer.Context,
    inputs: Inputs = None,
    output: Annotated[
        str,
        option(
            "FILE",
            "A .parquet, .h5, .tsv or .csv file. [default: TSV on standard output]",
            "-o",
            "--output",
        ),
    ] = "-",
    model: Model = None,
    classifier: SpaceOfClassifier = None,
    pooling: Pooling = None,
    layers: Layers = None,
    store: Store = None,
    release: Release = None,
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    shard_timeout: ShardTimeout = None,
    summary: Summary = None,
) -> None:
    """Turn each sequence into a vector."""
    _call(context)


@app.command()
def split(
    context: typer.Context,
    inputs: Annotated[
        list[str], Argument(metavar="INPUT", help="Domains, each labelled by its second word.")
    ],
    output: Annotated[str, option("DIR|s3://...", "Where to write the sets.", "-o", "--output")],
    labels: Annotated[
        Text, option("TABLE", "Ids and labels, or CATH's domain list, in place of the headers'.")
    ] = None,
    identity: Annotated[
        float | None, option("SHARE", "Sequences are similar from this identity. [default: 0.2]")
    ] = None,
    overlap: Annotated[
        float | None, option("SHARE", "... over this much of either one. [default: 0.6]")
    ] = None,
    top: Annotated[int | None, option("N", "Only the N largest labels become classes.")] = None,
    min_clusters: Annotated[
        int | None, option("N", "Sequence clusters that a class needs. [default: 2]")
    ] = None,
    other: Annotated[
        int | None, option("N", "Most domains in `other`. [default: as in the largest class]")
    ] = None,
    withhold: Annotated[
        float | None, option("SHARE", "Share of the labels kept out of training. [default: 0.1]")
    ] = None,
    queries: Annotated[
        int | None,
        option("N", "Most domains in each of val and test. [default: a tenth of the clusters]"),
    ] = None,
    blast: Annotated[bool, Option("--blast", help="Check with BLAST as well.")] = False,
    seed: Annotated[int | None, option("N", "Seeds the choices. [default: 0]")] = None,
    threads: Annotated[int | None, option("N", "For the searches. [default: one a core]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier split.")] = False,
) -> None:
    """Split labelled domains into a training set and remote validation and test sets."""
    _call(context)


@app.command()
def train(
    context: typer.Context,
    inputs: Annotated[
        list[str], Argument(metavar="TRAIN", help="Domains, each labelled by its second word.")
    ],
    validation: Annotated[
        list[str], option("FILE", "Labelled domains for calibration. May be given more than once.")
    ],
    output: NewClassifier,
    labels: Labels = None,
    name: Annotated[Text, option("NAME", "Its name. [default: the file's]", "--name")] = None,
    head: Annotated[
        Text, option("KIND", "cosine, or CATHe's network or logistic. [default: cosine]")
    ] = None,
    cross_fit: Annotated[
        bool | None,
        Option(
            help="Calibrate on every sequence cluster, and learn from --validation too. "
            "[default: if MMseqs2 is installed]",
            show_default=False,
        ),
    ] = None,
    variants: Variants = None,
    model: Model = None,
    pooling: Pooling = None,
    layers: Layers = None,
    seed: Annotated[int | None, option("N", "Seeds the training. [default: 0]")] = None,
    store: Store = None,
    release: Release = None,
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    shard_timeout: ShardTimeout = None,
    summary: Summary = None,
) -> None:
    """Train and calibrate a classifier on labelled domains."""
    _call(context)


@app.command()
def calibrate(
    context: typer.Context,
    inputs: Annotated[
        list[str], Argument(metavar="LABELLED", help="Domains, each labelled by its second word.")
    ],
    classifier: Annotated[str, option("NAME|PATH", "A bundled classifier or a file.")],
    output: NewClassifier,
    labels: Labels = None,
    name: Annotated[Text, option("NAME", "Its name. [default: OLD-calibrated]", "--name")] = None,
    variants: Variants = None,
    seed: Annotated[int | None, option("N", "Seeds the variants. [default: 0]")] = None,
    model: MovedModel = None,
    store: Store = None,
    release: Release = None,
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    shard_timeout: ShardTimeout = None,
    summary: Summary = None,
) -> None:
    """Measure a classifier's error rates anew, on your own labelled domains."""
    _call(context)


@app.command()
def evaluate(
    context: typer.Context,
    inputs: Annotated[
        list[str], Argument(metavar="TEST", help="Domains, each labelled by its second word.")
    ],
    output: Output = "-",
    details: Annotated[Text, option("DIR|s3://...", "Write every table here, as TSV.")] = None,
    classifier: Classifier = None,
    labels: Labels = None,
    train: Annotated[
        list[str] | None,
        option("FILE", "The classifier's training set. May be given more than once."),
    ] = None,
    baselines: Annotated[
        bool,
        Option("--baselines", help="Add nearest neighbour, BLAST, length, random. Needs --train."),
    ] = False,
    max_error: MaxError = None,
    unknown_share: UnknownShare = None,
    min_probability: MinProbability = None,
    seed: Annotated[int | None, option("N", "Seeds resamples and baselines. [default: 0]")] = None,
    model: MovedModel = None,
    store: Store = None,
    release: Release = None,
    precision: Precision = None,
    workers: Workers = None,
    ray: Ray = None,
    shard_timeout: ShardTimeout = None,
    summary: Summary = None,
) -> None:
    """Measure a classifier's accuracy and error rates on labelled domains."""
    _call(context)


@import_app.command()
def cathe(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="CATHe.h5", help="The network, as Keras saved it.")],
    labels: Annotated[
        list[str],
        Argument(metavar="LABELS", help="Y_Train_SF.csv, Y_Val_SF.csv and Y_Test_SF.csv."),
    ],
    output: NewClassifier,
    name: Annotated[Text, option("NAME", "Its name. [default: the file's]", "--name")] = None,
    model: Annotated[
        Text, option("HUB_ID|DIR", "Where ProtT5-BFD is. [default: Rostlab/prot_t5_xl_bfd]")
    ] = None,
) -> None:
    """Turn CATHe's published network into an uncalibrated classifier."""
    _call(context)


@import_app.command()
def embeddings(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="FILE", help="Vectors, as .h5, .npz or .parquet.")],
    store: Annotated[str, option("DIR|s3://...", "The store that takes them.")],
    sequences: Annotated[
        list[str] | None, option("FASTA", "What was embedded. Leave out to use a stored --release.")
    ] = None,
    release: Release = None,
    model: Model = None,
    classifier: SpaceOfClassifier = None,
    pooling: Pooling = None,
    layers: Layers = None,
    unchecked: Annotated[
        bool, Option("--unchecked", help="Load no model: trust that they suit --classifier.")
    ] = False,
    output: Output = "-",
) -> None:
    """Put vectors from UniProt, ProtTrans and others in a store."""
    _report(context, output)


@app.command()
def diff(
    context: typer.Context,
    old: Annotated[str, Argument(metavar="OLD", help="The earlier release.")],
    new: Annotated[str, Argument(metavar="NEW", help="The later release, or the same one.")],
    store: ExistingStore,
    output: Output = "-",
    classifier: Annotated[
        Text, option("NAME|PATH", "Whose calls to compare, if a release has several classifiers'.")
    ] = None,
    new_classifier: Annotated[Text, option("NAME|PATH", "Another classifier for NEW.")] = None,
) -> None:
    """List the domains and calls that differ between two releases."""
    _report(context, output)


@app.command()
def status(context: typer.Context, store: ExistingStore, output: Output = "-") -> None:
    """Show each release's progress, rate and time left."""
    _report(context, output)


@app.command()
def verify(context: typer.Context, store: ExistingStore, output: Output = "-") -> None:
    """Check a store's checksums and completeness. Exits with 1 if it finds a problem."""
    if _report(context, output).height:
        raise typer.Exit(1)


@app.command()
def gc(
    context: typer.Context,
    store: ExistingStore,
    drop: Annotated[
        list[str] | None, option("RELEASE", "Remove this release. May be given more than once.")
    ] = None,
    forget_stopped: Annotated[
        bool, Option("--forget-stopped", help="Forget unfinished jobs that are not running.")
    ] = False,
    delete: Annotated[
        bool, Option("--delete", help="Carry the steps out. Without it they are only listed.")
    ] = False,
    output: Output = "-",
) -> None:
    """Drop releases, compact shards and delete unused files."""
    _report(context, output)


@app.command()
def run(
    context: typer.Context,
    job: Annotated[str, Argument(metavar="JOB.toml", help="The job file.")],
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the work left, and its estimated time and bytes.")
    ] = False,
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Run the job that a TOML file describes."""
    if (table := _call(context)) is not None:
        _write(table)


def _terminate(*_: object) -> None:
    # Schedulers repeat the signal, and a second one would cut the clean-up short.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> None:
    logger = logging.getLogger("foldkin")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="foldkin")
    except FoldkinError as error:
        logger.error("Error: %s", error)
        sys.exit(error.exit_status)
    except SystemExit as stop:
        if stop.code != 128 + signal.SIGINT:
            raise
        logger.error("Stopped. What was embedded or classified is kept for the next run.")
        terminated = signal.getsignal(signal.SIGTERM) == signal.SIG_IGN
        sys.exit(128 + signal.SIGTERM if terminated else stop.code)
