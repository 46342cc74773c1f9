"""COCO's JSON, and its extension for camera traps."""

from collections import Counter
from pathlib import Path
from typing import Any

from vocat.data.account import some_of
from vocat.data.dataset import Box
from vocat.data.readers.options import NONE
from vocat.data.readers.records import Reading, Record, refuse_all
from vocat.data.readers.source import Source
from vocat.data.readers.words import may_name_groups, split_in, words_of
from vocat.runtime.errors import InputError, listing


def is_coco(content: Any) -> bool:
    """Captions have no categories, and the list of a sealed test set has no annotations."""
    parts = ("images", "annotations", "categories")
    return isinstance(content, dict) and all(
        isinstance(content.get(part), list) and content[part] for part in parts
    )


def coco_files(candidates: list[Path], source: Source) -> list[Path]:
    """COCO's own download has key points and captions of the same images beside the instances."""
    instances = [path for path in candidates if "instances" in words_of(path.stem)]
    return [path for path in instances or candidates if is_coco(source.json(path))]


def read_coco(files: list[Path], source: Source) -> Reading:
    reading, problems, classes = Reading(""), list[str](), list[str]()
    owners: dict[Path | None, Path] = {}
    for path in files:
        split = split_in(path.stem) if len(files) > 1 else None
        try:
            records = _read_file(path, source, reading, problems)
            classes += [_name(category) for category in source.json(path)["categories"]]
        except KeyError as error:
            raise InputError(f"{path} has an entry with no {error}, which COCO needs.") from None
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is not as COCO defines it: {error}.") from None
        for record in records:
            if (owner := owners.setdefault(record.path, path)) != path:
                ways = (f'labels="{source.name(file)}"' for file in (owner, path))
                raise InputError(f"Two files describe {record.id}. Choose {' or '.join(ways)}.")
            record.split = split
        if split and records:
            reading.note_split("the annotations' names")
        reading.records += records
    refuse_all("The annotations cannot be matched to the photographs:", problems)
    read = [source.name(path) for path in dict.fromkeys(owners.values())]
    reading.layout = f"COCO annotations in {some_of(read)}"
    reading.records.sort(key=lambda record: record.id)
    reading.seen.update(files)
    reading.drop_unused_classes(classes)
    return reading


def _name(category: dict[str, Any]) -> str:
    if category["name"] is None:
        raise ValueError(f"the category {category['id']} has no name")
    return str(category["name"]).strip("\0")


def _read_file(path: Path, source: Source, reading: Reading, problems: list[str]) -> list[Record]:
    content, title = source.json(path), source.name(path)
    folder, split = path.parent, split_in(path.stem) or split_in(path.parent.name)
    records, missing = dict[str, Record](), []
    keys = {key for image in content["images"] for key in image} - {"id"}
    tagged = {key for key in keys if may_name_groups(key) or key == source.options.group_column}
    for image in content["images"]:
        name = str(image["file_name"])
        found = source.matching(name, folder, split)
        if len(found) != 1:
            missing.append(
                f"{title}: {name!r} matches {'several photographs' if found else 'none'}"
            )
        record = source.record(found[0]) if found else Record(name, None)
        record.tags = {key: str(value) for key, value in image.items() if key in tagged}
        if records.setdefault(str(image["id"]), record) is not record:
            problems.append(f"{title}: two images have the id {image['id']}")
    if not any(record.path for record in records.values()):
        reading.notes.append(f"Left out {title}, because none of its photographs is here.")
        return []
    problems += missing
    names = {str(category["id"]): _name(category) for category in content["categories"]}
    for annotation in content["annotations"]:
        owner = records.get(str(annotation["image_id"]))
        label = names.get(str(annotation["category_id"]))
        if owner is None or not label:
            lacking = "image_id" if owner is None else "category_id"
            problems.append(f"{title}: the {lacking} {annotation[lacking]} is not defined")
            continue
        owner.present.append(label)
        if annotation.get("bbox"):
            left, top, width, height = map(float, annotation["bbox"])
            crowd = annotation.get("iscrowd") in (1, "1")
            owner.boxes.append(Box(label, left, top, left + width, top + height, crowd))
    uses = Counter(record.path for record in records.values() if record.path)
    if twice := [photograph for photograph, count in uses.items() if count > 1]:
        problems.append(listing(f"{title} lists these more than once:", map(source.name, twice)))
    # Where objects are boxed, an image with none has none. Camera traps say "empty" instead.
    boxed = any(record.boxes for record in records.values())
    if source.options.blank == NONE or (boxed and source.options.blank is None):
        return list(records.values())
    bare = [record for record in records.values() if not record.present]
    reading.leave_out("with no annotation", bare, 'blank="none" keeps them')
    return [record for record in records.values() if record.present]
