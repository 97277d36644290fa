"""Public data sets, downloaded once into the cache."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from canwarden.codegen.toolchain import cache_dir
from canwarden.errors import InputError
from canwarden.progress import progress

_CHUNK_BYTES = 1 << 20
_TIMEOUT_S = 60  # without a byte from the server


@dataclass(frozen=True)
class Dataset:
    file_name: str
    url: str
    checksum: str  # as its publisher gives it
    credit: str

    @property
    def cached_path(self) -> Path:
        return cache_dir().absolute() / "data" / self.file_name


DATASETS = {
    "road": Dataset(
        "road.zip",
        "https://zenodo.org/records/10462796/files/road.zip",
        "md5:cab184cfc2fe12c0834bc46188c0f330",
        "ROAD is by Verma et al. of Oak Ridge National Laboratory (PLoS ONE, 2024).",
    )
}


@dataclass
class _Bar:
    """Our progress bar, with the methods by which pooch drives one."""

    advance: Callable[[float], None]
    total: int = 0

    def update(self, size_bytes: int) -> None:
        self.advance(size_bytes / self.total if self.total else 0)

    def reset(self) -> None:
        self.total = 0

    close = reset


def fetch(dataset: Dataset, mirror: str | None = None) -> Path:
    """The verified archive, downloaded unless the cache has it intact. Logs are read straight from it."""
    import pooch

    path, url = dataset.cached_path, mirror or dataset.url
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url}: a mirror's address starts with https:// or http://")
    pooch.get_logger().setLevel("WARNING")
    try:
        with progress(f"Fetching {path.name}", total=1) as advance:
            downloader = pooch.HTTPDownloader(_Bar(advance), _CHUNK_BYTES, timeout=_TIMEOUT_S)
            pooch.retrieve(url, dataset.checksum, path.name, path.parent, downloader=downloader)
    except ValueError as error:
        raise InputError(
            f"{url}: the download does not match {dataset.checksum}, so it was deleted"
        ) from error
    except OSError as error:
        raise InputError(f"{url}: the download failed ({error})") from error
    return path
