"""The flags that send a command's measuring to a Ray cluster."""

import functools
import importlib.util
import os
import sys
from typing import Any

import click

from paceline.errors import PacelineError
from paceline_worker.cluster.target import RayTarget, check_reachable
from paceline_worker.commands.options import Callback
from paceline_worker.service.options import UploadOptions

_SHORTEST_TOKEN = 16  # A shorter one is a placeholder, which any file might hold by chance.


def ray_options(callback: Callback) -> Callback:
    """Add the `--ray` flags below `upload_options`. The command receives them as `cluster`, a `RayTarget` or None."""

    @click.option(
        "--ray", "address", metavar="ADDRESS", help="Measure on this Ray cluster: HOST:PORT or ray://HOST:PORT."
    )
    @click.option("--ray-gpu", is_flag=True, help="Give each task one GPU of a node, and not the whole node.")
    @click.option(
        "--ray-label",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_parse_labels,
        help="Use only the nodes with this Ray label. May be repeated.",
    )
    @functools.wraps(callback)
    def with_ray(*args: Any, address: str | None, ray_gpu: bool, ray_label: dict[str, str], **kwargs: Any) -> Any:
        if address is None:
            if ray_gpu or ray_label:
                raise PacelineError("--ray-gpu and --ray-label need a cluster: give --ray ADDRESS")
            return callback(*args, cluster=None, **kwargs)
        if kwargs.get("shard"):
            raise PacelineError("--ray already shares the benchmarks out, and makes one run of them: drop --shard")
        if any(word.partition("=")[0] == "--token" for word in sys.argv):
            raise PacelineError("Ray shows this command line to the cluster: set PACELINE_TOKEN in place of --token")
        if not importlib.util.find_spec("ray"):
            raise PacelineError("--ray needs Ray: install Paceline with its `ray` extra")
        check_reachable(address := address.strip())
        return callback(*args, cluster=RayTarget(address, ray_gpu, ray_label, _tokens(kwargs["upload"])), **kwargs)

    return with_ray


def _parse_labels(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts:
        key, _, value = (part.strip() for part in text.partition("="))
        if not (key and value):
            raise click.BadParameter(f"{text!r} must look like ray.io/accelerator-type=H100")
        if labels.setdefault(key, value) != value:
            raise click.BadParameter(f"a node has only one value for {key}")
    return labels


def _tokens(upload: UploadOptions) -> list[str]:
    known = (os.environ.get("PACELINE_TOKEN"), upload.settings.token)
    return [token.strip() for token in known if token and len(token.strip()) >= _SHORTEST_TOKEN]
