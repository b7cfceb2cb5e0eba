"""Image archives as `docker save` and OCI tools write them, as lists of tar entries."""

import gzip
import json

from demo.image import Blob, Entry, Image, directory, file, symlink

FULL_NAME = "io.containerd.image.name"
NAME_OR_TAG = "org.opencontainers.image.ref.name"

Tagged = tuple[Image, list[str]]


def blob_entry(blob: Blob) -> Entry:
    return file("blobs/" + blob.digest.replace(":", "/"), blob.content)


def blobs(image: Image) -> list[Entry]:
    return [blob_entry(blob) for blob in (*image.layers, image.config, image.manifest)]


def index(*entries: tuple[Blob, dict[str, str]]) -> list[Entry]:
    """Takes pairs of a manifest or index and its annotations."""
    manifests = [dict(blob.descriptor(), annotations=notes) for blob, notes in entries]
    return [
        file("oci-layout", '{"imageLayoutVersion": "1.0.0"}'),
        file("index.json", json.dumps({"schemaVersion": 2, "manifests": manifests})),
    ]


def oci(image: Image, name: str | None) -> list[Entry]:
    return [*blobs(image), *index((image.manifest, {NAME_OR_TAG: name} if name else {}))]


def old_docker(*images: Tagged) -> list[Entry]:
    """A directory for each layer of each image, where one that came before is a symlink."""
    entries, listing = [], []
    first_path: dict[str, str] = {}
    for number, (image, tags) in enumerate(images):
        config = f"{image.config.digest.removeprefix('sha256:')}.json"
        paths = [f"{number:032x}{place:032x}/layer.tar" for place in range(len(image.layers))]
        entries.append(file(config, image.config.content))
        for path, layer in zip(paths, image.layers):
            entries.append(directory(path.split("/")[0]))
            if first_path.setdefault(layer.diff_id, path) == path:
                entries.append(file(path, gzip.decompress(layer.content)))
            else:
                entries.append(symlink(path, f"../{first_path[layer.diff_id]}"))
        listing.append({"Config": config, "RepoTags": tags or None, "Layers": paths})
    return [*entries, file("manifest.json", json.dumps(listing))]


def new_docker(image: Image, tags: list[str]) -> list[Entry]:
    """An OCI layout whose short annotations are bare tags, with the old list beside it."""
    layers = [blob_entry(layer)[0].name for layer in image.layers]
    listing = [{"Config": blob_entry(image.config)[0].name, "RepoTags": tags, "Layers": layers}]
    named = [(image.manifest, {FULL_NAME: t, NAME_OR_TAG: t.rpartition(":")[2]}) for t in tags]
    return [*blobs(image), *index(*named), file("manifest.json", json.dumps(listing))]
