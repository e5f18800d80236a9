"""The work of `analyticsd build`, and its progress bar."""

from collections.abc import Iterator
from contextlib import contextmanager

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from analyticsd.config.schema import Config
from analyticsd.inference import missing_extra, open_device, wants_cuda
from analyticsd.inference.cuda.cache import default_folder
from analyticsd.inference.sizes import models_for_device, runtime_for_cameras


def build_engines(config: Config) -> None:
    """Opens the device as the daemon does, so that all it will look for is in the cache."""
    models = models_for_device(config)
    if not wants_cuda(config.runtime):
        open_device(models, config.runtime)
        click.echo("the models load; they will run on the cpu device, which needs no engines")
        return
    with showing_progress():
        device = open_device(models, runtime_for_cameras(config))
    folder = config.runtime.cache_dir or default_folder()
    click.echo(f"{', '.join(models.hashes())}: ready for {device.name}; the cache is {folder}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """On a terminal. Anywhere else, the log has a line as each engine starts and ends."""
    try:
        from analyticsd.inference.cuda.progress import watcher
    except ImportError as error:
        raise missing_extra(error) from None
    console = Console(stderr=True)
    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), TimeElapsedColumn(), BarColumn(20), text
    with Progress(
        *columns,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("starting TensorRT")

        def show(phase: str, done: int, steps: int | None) -> None:
            # A task that reached its total would stop the clock, with more phases to come.
            bar.update(task, description=phase, completed=done, total=(steps or 0) + 1)

        token = watcher.set(show)
        try:
            yield
        finally:
            watcher.reset(token)
