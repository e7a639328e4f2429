"""What made a run's metrics, for git to hold beside them: the cache cannot see most of it."""

from importlib.metadata import version

from reid_core.data.features import Features
from reid_core.storage.fingerprints import value_fingerprint

SHORT = 16
JUDGED_BY = ("identity", "camera", "tracklet", "frame", "content_hash")


def provenance(features: Features) -> dict[str, str]:
    extraction = features.made_from()
    training = extraction["training"]
    tables = [table for table in (features.query, features.gallery) if table is not None]
    test_set = value_fingerprint([table.select(JUDGED_BY).to_pydict() for table in tables])
    return {
        "dataset": extraction["dataset"][:SHORT],
        "test_set": test_set[:SHORT],
        "model": extraction["model"][:SHORT],
        "starting_weights": (training["starting_weights"] or "random")[:SHORT],
        "trained_on": f"{training['device']} in {training['precision']}",
        "extracted_on": f"{extraction['device']} in {extraction['precision']}",
        "torch": training["torch"],
        "timm": training["timm"],
        **{library: version(library) for library in ("numpy", "pillow", "scipy")},
    }
