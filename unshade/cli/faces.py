"""The `unshade faces` commands."""

import json
from itertools import batched
from pathlib import Path
from typing import Annotated

import typer

from unshade.cli.flags import Device, Force
from unshade.cli.report import print_stderr
from unshade.errors import InputError
from unshade.utils.overwrite import OverwritePolicy

BATCH_SIZE = 512

app = typer.Typer(help="Separate aligned faces into subject, pose and light.", no_args_is_help=True)

Manifest = Annotated[
    Path, typer.Argument(help="A CSV file with the columns path, subject, pose and light.")
]
DictionaryFile = Annotated[Path, typer.Argument(help="A file from `unshade faces train`.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write.")]
Dimensions = Annotated[
    str | None,
    typer.Option(metavar="S/P/L", help="Lengths of the three codes.", show_default="all labels"),
]
Sparsity = Annotated[
    str | None,
    typer.Option(metavar="S/P/L", help="Maximum non-zeros per code.", show_default="no limit"),
]
Replacement = Annotated[
    str | None, typer.Option(help="A training label, or another image to take it from.")
]


@app.command()
def train(
    manifest: Manifest,
    output: Output,
    dimensions: Dimensions = None,
    sparsity: Sparsity = None,
    contrast: Annotated[
        bool, typer.Option(help="Recognise from contrast-normalised images.")
    ] = True,
    plain: Annotated[bool, typer.Option("--plain", help="No ridge and no whitening.")] = False,
    paper: Annotated[
        str | None,
        typer.Option(
            metavar="D4|D10|D34|D32",
            help="One of the paper's dictionaries: its share of the manifest, and its settings.",
        ),
    ] = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """Learn a dictionary from labelled crops."""
    from unshade import faces
    from unshade.faces.evaluation import PAPER_PROTOCOLS, get_protocol
    from unshade.faces.manifest import list_manifest_files

    policy = OverwritePolicy(list_manifest_files(manifest), force)
    policy.check(output)
    settings = faces.DictionaryConfig(
        _parse_triple(dimensions), _parse_triple(sparsity), contrast, plain
    )
    if paper and (dimensions or sparsity):
        raise InputError("--paper sets the dimensions and the sparsity. Leave them out.")
    protocol = get_protocol(paper, PAPER_PROTOCOLS) if paper else None
    training = faces.read_manifest(manifest)
    if protocol:
        split = protocol.create_splits(training, 1)[0]
        training = training.select(split.training)
        settings = split.paper.clamp_dimensions(training.counts)
    policy.write(output, faces.train(training, settings, device=device).to_bytes())
    occupancy = training.count_crops_per_cell()
    print_stderr(
        f"Wrote {output}: {' × '.join(map(str, training.counts))} subjects × poses × lights from "
        f"{len(training)} crops; {int((occupancy == 0).sum())} missing cells predicted, "
        f"{int((occupancy > 1).sum())} repeated cells averaged."
    )


@app.command()
def analyze(
    dictionary: DictionaryFile,
    images: Annotated[list[Path], typer.Argument(help="Crops, aligned like the training ones.")],
    gallery: Annotated[
        Path | None, typer.Option(help="A manifest of new subjects to recognise instead.")
    ] = None,
    device: Device = None,
) -> None:
    """Print each image's subject, pose and light as one line of JSON."""
    from unshade import faces
    from unshade.faces.analysis import analyze_crops
    from unshade.faces.crops import read_crop

    model = faces.Dictionary.load(dictionary, device)
    gallery_faces = faces.read_manifest(gallery) if gallery else None
    success_count = 0
    for batch in batched(images, BATCH_SIZE):
        paths, crops = [], []
        for path in batch:
            try:
                crops.append(read_crop(path, model.shape))
                paths.append(path)
            except InputError as error:
                print_stderr(f"{path}: {error}")
        for path, analysis in zip(paths, analyze_crops(model, crops, gallery_faces), strict=True):
            typer.echo(json.dumps({"path": str(path), **analysis}))
        success_count += len(paths)
    if success_count < len(images):
        raise typer.Exit(1)


@app.command()
def compose(
    dictionary: DictionaryFile,
    image: Annotated[Path, typer.Argument(help="A crop, aligned like the training ones.")],
    output: Output,
    light: Replacement = None,
    pose: Replacement = None,
    force: Force = False,
    device: Device = None,
) -> None:
    """Show a face under another light or in another pose."""
    from unshade import faces
    from unshade.faces.crops import encode_crop
    from unshade.faces.trilinear import LIGHT, POSE
    from unshade.images import PHOTO_SUFFIXES

    model = faces.Dictionary.load(dictionary, device)

    def parse_label_or_path(text: str | None, mode: int) -> str | Path | None:
        if text is None or text in model.labels[mode]:
            return text
        path = Path(text)
        return path if path.is_file() or path.suffix.lower() in PHOTO_SUFFIXES else text

    new_light, new_pose = parse_label_or_path(light, LIGHT), parse_label_or_path(pose, POSE)
    inputs = [path for path in (dictionary, image, new_light, new_pose) if isinstance(path, Path)]
    composed = faces.compose(model, image, light=new_light, pose=new_pose)
    OverwritePolicy(inputs, force).write(output, encode_crop(composed, output))


@app.command()
def evaluate(
    manifest: Manifest,
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            help="1 unseen lights, 2 extreme lights, 3 unseen poses, 4 unseen subjects; or the "
            "paper's D4, D10, D34 or D32. May be repeated.",
            show_default="each of 1–4 that the manifest allows",
        ),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Write a contact sheet of compositions to this image.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Random splits in protocol 1.")] = 3,
    frontal_pose: Annotated[
        str | None, typer.Option(help="The gallery's pose.", show_default="the most symmetric")
    ] = None,
    dimensions: Dimensions = None,
    sparsity: Sparsity = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line a protocol.")] = False,
    force: Force = False,
    device: Device = None,
) -> None:
    """Score dictionaries and the baselines on images that were held out of training."""
    import torch

    from unshade import faces
    from unshade.faces import evaluation
    from unshade.faces.crops import encode_crop
    from unshade.faces.manifest import list_manifest_files
    from unshade.images import get_format

    policy = OverwritePolicy(list_manifest_files(manifest), force)
    if sheet:  # fail before the evaluation, which is slow
        get_format(sheet)
        policy.check(sheet)
    protocols = evaluation.PROTOCOLS | evaluation.PAPER_PROTOCOLS
    selected = {
        name: evaluation.get_protocol(name, protocols) for name in protocol or evaluation.PROTOCOLS
    }
    settings = faces.DictionaryConfig(_parse_triple(dimensions), _parse_triple(sparsity))
    data = faces.read_manifest(manifest)
    reports = []
    for name, definition in selected.items():
        try:
            report = evaluation.evaluate(
                data, definition, settings, seeds=seeds, frontal_pose=frontal_pose, device=device
            )
        except evaluation.ProtocolNotApplicableError as error:
            print_stderr(f"Protocol {name} cannot run. {error}")
            continue
        reports.append(report)
        values = {key: value for key, value in vars(report).items() if key != "sheet"}
        table = evaluation.format_report(f"Protocol {name}. {definition.title}", report)
        typer.echo(json.dumps({"protocol": name, **values}) if as_json else table)
    if sheet and (strips := [report.sheet for report in reports if report.sheet is not None]):
        policy.write(sheet, encode_crop(torch.cat(strips).numpy(), sheet))
    elif sheet:
        print_stderr(
            f"{sheet} was not written: no probe's subject has a frontal image to compare with."
        )
    if not reports or (protocol and len(reports) < len(selected)):
        raise typer.Exit(1)


@app.command()
def render(
    output: Output,
    subjects: Annotated[int, typer.Option(min=1, max=250, help="The number of heads.")] = 40,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="The random seed.")] = 0,
) -> None:
    """Fill a new directory with synthetic faces and their manifest, as example data."""
    from unshade.faces.manifest import write_manifest
    from unshade.faces.synthetic import render_faces

    if output.is_dir() and any(output.iterdir()):
        raise InputError(f"{output} is not empty. Name a new directory.")
    typer.echo(write_manifest(render_faces(subjects, seed), output))


def _parse_triple(text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        subject, pose, light = map(int, text.split("/"))
    except ValueError:
        raise InputError(f"{text!r} is not subject/pose/light numbers, such as 68/10/9.") from None
    return [subject, pose, light]
