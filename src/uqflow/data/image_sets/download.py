"""Fetching one file from the first mirror that serves the right content."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import requests

from uqflow.core.errors import UqflowError
from uqflow.core.files import write_bytes
from uqflow.core.progress import LoggedBar
from uqflow.data.image_sets.archives import BadContent, read_checked
from uqflow.data.image_sets.sources import Source

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 7.0
MAX_BYTES = 100_000_000


def default_mirrors(source: Source) -> list[str]:
    if source.torchvision_name is None:
        return list(source.mirrors)
    # torchvision keeps its mirrors up to date. Its downloader has no time-out, so it is not used.
    from torchvision import datasets

    return [*getattr(datasets, source.torchvision_name).mirrors, *source.mirrors]


def download(
    source: Source, file: str, mirrors: Sequence[str], destination: Path, data_dir: Path
) -> None:
    failures = []
    for mirror in mirrors:
        url = mirror + file if mirror.endswith("/") else mirror
        try:
            content = _fetch(url)
            read_checked(file, content, source.content_sums[file])
        except BadContent as error:
            reason = f"the file {error}"
        except requests.HTTPError as error:
            reason = f"HTTP {error.response.status_code}"
        except (requests.Timeout, TimeoutError):
            reason = "no answer in time"
        except requests.RequestException:
            reason = "the connection failed"
        else:
            write_bytes(destination, content)
            return
        logger.info("%s: %s", url, reason)
        failures.append(f"  {url} ({reason})")
    raise UqflowError(
        "\n".join(
            [
                f"{file} of {source.folder} is not on this machine, and no mirror served it:",
                *failures,
                f"Get it from one of those on another machine and put it in "
                f"{data_dir / source.folder}/, or point data_dir at a copy.",
                "`make demo` needs no data and no network.",
            ]
        )
    )


def _fetch(url: str) -> bytes:
    content = bytearray()
    with (
        _open(url) as response,
        LoggedBar(None, url, unit="B", unit_scale=True) as bar,
    ):
        response.raise_for_status()
        for chunk in response.iter_content(1 << 16):
            content += chunk
            bar.update(len(chunk))
            if len(content) > MAX_BYTES:
                raise BadContent("is far too large")
    return bytes(content)


def _open(url: str) -> requests.Response:
    """requests' own time-out leaves out name look-up, and starts anew for each address."""
    answer: Future[requests.Response] = Future()

    def ask() -> None:
        try:
            answer.set_result(requests.get(url, stream=True, timeout=TIMEOUT_SECONDS))
        except requests.RequestException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer.result(TIMEOUT_SECONDS)
