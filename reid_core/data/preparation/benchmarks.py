"""Published benchmarks, known by their layout and their counts together."""

from collections.abc import Iterable

from reid_core.data.sources.samples import Sample

# The layout, then images and identities in train, query and gallery.
BENCHMARKS = {
    ("market", (12_936, 751), (3_368, 750), (15_913, 750)): "Market-1501",
    ("market", (16_522, 702), (2_228, 702), (17_661, 1_110)): "DukeMTMC-reID",
    ("msmt17", (32_621, 1_041), (11_659, 3_060), (82_161, 3_060)): "MSMT17",
    ("veri", (37_778, 576), (1_678, 200), (11_579, 200)): "VeRi-776",
}


def benchmark_name(layout: str, samples: Iterable[Sample]) -> str | None:
    people: dict[str | None, list[str | None]] = {"train": [], "query": [], "gallery": []}
    for sample in samples:
        people.get(sample.split, []).append(sample.identity)
    train, query, gallery = ((len(own), len(set(own) - {None})) for own in people.values())
    return BENCHMARKS.get((layout, train, query, gallery))
