"""Telling a source's layout from its contents."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid_core.config.data import MANIFEST_SUFFIXES, DataSettings
from reid_core.config.section import nearest
from reid_core.data.sources import layouts
from reid_core.data.sources.location import open_source
from reid_core.data.sources.samples import Found, Listing, Source
from reid_core.data.sources.synthetic import list_synthetic
from reid_core.errors import BadInput, bullets

LAYOUTS = {
    module.name: importlib.import_module(f"{layouts.__name__}.{module.name}")
    for module in pkgutil.iter_modules(layouts.__path__)
}
# Any folder of folders looks like this one, so it counts only where no other fits.
LAST_RESORT = "folders"


@contextmanager
def open_listing(
    settings: DataSettings, scratch: Path | None
) -> Iterator[tuple[str, Listing, list[str]]]:
    """The layout's name, its samples, and remarks on what else was seen."""
    if Path(settings.source).is_file():
        if is_generator(settings.source):
            yield "synthetic", list_synthetic(Path(settings.source)), []
            return
        if settings.source.lower().endswith(MANIFEST_SUFFIXES):
            raise BadInput(
                f"{settings.source} is a manifest, and DVC must see its images too. "
                "Set data.source to its folder, and data.manifest to its name."
            )
    with open_source(settings.source, scratch) as files:
        source = Source(files, settings)
        if (chosen := choose_layout(source)) is None:
            raise nothing_fits(source)
        name, found = chosen
        listing = found.read()
        listing.dropped[f"images outside the {name} layout"] = len(
            set(source.images) - listing.used
        )
        yield name, listing, source.near_misses if name == LAST_RESORT else []


def is_generator(source: str) -> bool:
    return source.lower().endswith((".yaml", ".yml")) and not Path(source).is_dir()


def choose_layout(source: Source) -> tuple[str, Found] | None:
    asked = source.settings.asked_layouts
    for unknown in asked - set(LAYOUTS):
        raise BadInput(f"No layout is called {unknown}. Did you mean {nearest(unknown, LAYOUTS)}?")
    fits = [(name, found) for name in asked or LAYOUTS for found in LAYOUTS[name].find(source)]
    fits = [fit for fit in fits if fit[0] != LAST_RESORT] or fits
    if len(fits) > 1:
        raise BadInput(
            f"{source.settings.source} can be read in {len(fits)} ways. Choose one with "
            "data.layout or data.manifest, or name the one dataset's own folder as the source:"
            + bullets([f"{name}: {found.where or 'the top folder'}" for name, found in fits])
        )
    return fits[0] if fits else None


def nothing_fits(source: Source) -> BadInput:
    layouts_tried = " or ".join(source.settings.asked_layouts) or "any known"
    folders = Counter(name.rpartition("/")[0] for name in source.images)
    example = f", such as {source.images[0]}" if source.images else ""
    return BadInput(
        f"{source.settings.source} does not fit {layouts_tried} layout. It has "
        f"{len(source.files):,} files, of which {len(source.images):,} are images in "
        f"{len(folders):,} folders{example}.{bullets(source.near_misses, most=5)}\n"
        "Put each person's images in a folder of their own; or add a CSV file with the columns "
        "path and identity; or describe the names with data.pattern, like "
        f"{{camera}}_{{identity}}_*.jpg. The layouts are {', '.join(LAYOUTS)}."
    )
