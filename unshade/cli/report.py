"""Showing a batch's progress and results in the terminal."""

import sys
from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unshade.batch import Batch, Executor


def print_stderr(text: str) -> None:
    """Print one line on stderr, escaping control codes, which a file name may contain."""
    print("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), file=sys.stderr)


def run_and_report(batch: "Batch", executor: "Executor[Any]") -> bool:
    """Run `batch` with a progress bar and a summary. Return True if no photo failed."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    items, counts = batch.plan.items, Counter[str]()
    if ignored := batch.plan.ignored_files:
        count = _format_count(len(ignored), "file")
        print_stderr(f"Ignoring {count} without an image suffix, such as {ignored[0]}")
    bar = Progress(
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task("", total=len(items))
    try:
        with bar, closing(batch.run(executor, lambda step: bar.advance(task, step))) as results:
            for item, status, error in results:
                counts[status] += 1
                prefix = f"[{counts.total()}/{len(items)}] {item.photo}"
                if error:
                    print_stderr(f"{prefix}: {error}")
                elif status == "done" and (bar.disable or item.layer_set.stem != item.photo.stem):
                    print_stderr(f"{prefix} → {item.layer_set.manifest_path}")
    except KeyboardInterrupt:
        print_stderr("Interrupted. Run the same command again to resume.")
        raise
    done = _format_count(counts["done"], "photo")
    summary = [f"Decomposed {done} into {batch.plan.output_directory}"]
    if counts["skipped"]:
        summary.append(f"{counts['skipped']} already there (--force redoes them)")
    if counts["failed"]:
        summary.append(f"{counts['failed']} failed")
    print_stderr("; ".join(summary) + ".")
    return not counts["failed"]


def _format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
