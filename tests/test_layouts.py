"""Data sets as sites and labelling tools publish them. Image ``n`` shows ``KINDS[n % 3]``."""

import re

import pytest

import vocat
from tests.sample_files import KINDS, coco, labels_of, pictures, put, table, texts, xml
from vocat.data.dataset import Box

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EARLY, LATE, MANY = range(3), range(3, 6), range(36)
FLAT, FILED = pictures("p{n}.jpg"), pictures("{kind}/p{n}.jpg")
# All the boxes here are one box, in a picture of 40 by 20 pixels.
EDGES, YOLO_LINE = (4, 2, 20, 12), "{k} 0.3 0.35 0.4 0.5\n"
VOC_BOX = "<bndbox><xmin>5</xmin><ymin>3</ymin><xmax>20</xmax><ymax>12</ymax></bndbox>"
YOLO = pictures("images/p{n}.jpg") | texts("labels/p{n}.txt", YOLO_LINE)


def in_splits(build, train="train", test="test"):
    return build(train, EARLY) | build(test, LATE)


def one_hot(numbers):
    rows = (f"p{n}.jpg, " + ", ".join(str(int(n % 3 == k)) for k in range(3)) for n in numbers)
    return "\n".join(["filename, cat, dog, fox", *rows])


def task(n):
    result = [{"type": "choices", "value": {"choices": [KINDS[n % 3]]}}]
    skipped = {"was_cancelled": True, "result": [{"value": {"choices": ["slip"]}}]}
    image = f"/data/upload/1/0a1b2c3d-p{n}.jpg"
    return {"id": n, "data": {"image": image}, "annotations": [{"result": result}, skipped]}


def number_of(name):
    return int(re.findall(r"\d+", name)[-1])


def assert_right(source, numbers=range(6), **keywords):
    found = sorted((number_of(i), labels) for i, labels in labels_of(source, **keywords).items())
    assert found == [(n, [KINDS[n % 3]]) for n in numbers]


WHOLE = {
    "credits beside class folders": FILED | {"a.csv": table("file,licence", "p{n}.jpg,CC{k}")},
    "a broken file about something else": FILED | {"costs.csv": b"caf\xe9;3", "a.json": "{/"},
    "class folders beside notes": pictures("images/{kind}/{n}.jpg") | {"meta/classes.txt": "cat"},
    "masks beside images": pictures("{kind}/images/{n}.png") | pictures("{kind}/masks/{n}.png"),
    "masks named after images": FILED | pictures("{kind}/p{n}_mask.png"),
    "a class before a dot": pictures("{kind}.{n}.jpg"),
    "a sealed test set": pictures("train/{kind}.{n}.jpg") | pictures("test1/{n}.jpg"),
    "a competition's tables": pictures("train/p{n}.jpg")
    | pictures("test/q{n}.jpg")
    | {
        "train.csv": table("id,breed", "p{n},{kind}"),
        "test.csv": table("id", "q{n}"),
        "sample_submission.csv": table("id,breed", "q{n},cat"),
    },
    "headings in another language": FLAT | {"a.csv": table("Datei;Klasse", "p{n}.jpg;{kind}")},
    "a class's number and its name": FLAT
    | {"a.tsv": table("file\tclass_id\tspecies", "p{n}\t{k}\t{kind}")},
    "Label Studio's CSV": FLAT
    | {"p.csv": table("annotator,choice,id,image", "1,{kind},{n},/data/upload/1/p{n}.jpg")},
    "Label Studio's JSON": FLAT | {"project-1.json": [task(n) for n in range(6)]},
    "a JSON object of labels": FLAT | {"a.json": texts("p{n}.jpg", "{kind}")},
    "camera traps": FLAT | {"traps.json": coco("p{n}.jpg", box=None)},
    "VOC in subfolders": pictures("JPEGImages/clip{k}/{n}.jpg")
    | texts("Annotations/clip{k}/{n}.xml", xml("{kind}")),
    "deleted and empty objects": FLAT
    | texts("p{n}.xml", xml("{kind}", "<name>slip</name><deleted>1</deleted>", "<name/>")),
}
SPLIT = {
    "folders with longer names": in_splits(
        lambda s, ns: pictures(f"{s}/{s}/{{kind}}/{{n}}.jpg", ns), "seg_train", "seg_test"
    ),
    "folders in capitals": in_splits(
        lambda s, ns: pictures(s + "/{kind}/{n}.jpg", ns), "Training Set", "TestImages"
    ),
    "lists beside class folders": FILED
    | in_splits(lambda s, ns: {f"meta/{s}.txt": table("", "{kind}/p{n}", ns)}),
    "a table for each split": FLAT
    | in_splits(lambda s, ns: {f"{s}.csv": table("file,label", "p{n}.jpg,{kind}", ns)}),
    "a column with another name": FLAT
    | {
        "a.csv": table("file,label,usage", "p{n},{kind},Training", EARLY)
        + table("", "p{n},{kind},holdout", LATE)
    },
    "a column of ticks": FLAT
    | {
        "a.csv": table("file,label,is_test", "p{n},{kind},False", EARLY)
        + table("", "p{n},{kind},True", LATE)
    },
    "a table for the test split alone": pictures("train/{kind}/{n}.jpg", EARLY)
    | pictures("test/p{n}.jpg", LATE)
    | {"test.csv": table("file,label", "p{n}.jpg,{kind}", LATE)},
    "Roboflow's classes": in_splits(
        lambda s, ns: pictures(s + "/p{n}.jpg", ns) | {f"{s}/_classes.csv": one_hot(ns)}
    ),
    "Hugging Face's metadata": in_splits(
        lambda s, ns: (
            pictures(f"data/{s}/p{{n}}.jpg", ns)
            | {
                f"data/{s}/metadata.jsonl": table(
                    "", '{{"file_name": "p{n}.jpg", "label": "{kind}"}}', ns
                )
            }
        )
    ),
    "COCO": in_splits(
        lambda s, ns: (
            pictures(s + "2017/{n}.jpg", ns)
            | {f"annotations/instances_{s}2017.json": coco("{n}.jpg", ns)}
        )
    ),
    "Roboflow's COCO": in_splits(
        lambda s, ns: (
            pictures(s + "/{n}.jpg", ns) | {f"{s}/_annotations.coco.json": coco("{n}.jpg", ns)}
        )
    ),
    "YOLO": {"data.yaml": f"path: set\ntrain: images/a\ntest: images/b\nnames: {KINDS}"}
    | in_splits(
        lambda s, ns: (
            pictures(f"set/images/{s}/{{n}}.jpg", ns)
            | texts(f"set/labels/{s}/{{n}}.txt", YOLO_LINE, ns)
        ),
        train="a",
        test="b",
    ),
}
BOXED = {
    "VOC": FLAT | texts("p{n}.xml", xml("<name>{kind}</name>" + VOC_BOX)),
    "COCO": FLAT | {"a.json": coco("p{n}.jpg")},
    "Ultralytics": YOLO | {"data.yaml": "names:\n  0: cat\n  1: dog\n  2: fox"},
    "Darknet's polygons": FLAT
    | texts("p{n}.txt", "{k} .1 .1 .5 .2 .3 .6")
    | {"obj.names": "\n".join(KINDS)},
    "corners": FLAT
    | {"a.csv": table("filename,class,xmin,ymin,xmax,ymax", "p{n}.jpg,{kind},4,2,20,12")},
    "fractions": FLAT
    | {"a.csv": table("ImageID,Label,XMin,XMax,YMin,YMax", "p{n},{kind},.1,.5,.1,.6")},
    "RetinaNet": FLAT | {"_annotations.csv": table("", "p{n}.jpg,4,2,20,12,{kind}")},
    "Keras": FLAT
    | {"_annotations.txt": table("", "p{n}.jpg 4,2,20,12,{k}"), "_classes.txt": "\n".join(KINDS)},
    "Hugging Face": FLAT
    | {
        "metadata.jsonl": table(
            "",
            '{{"file_name": "p{n}.jpg", '
            '"objects": {{"bbox": [[4, 2, 16, 10]], "categories": ["{kind}"]}}}}',
        )
    },
    "Create ML": FLAT
    | {
        "a.json": [
            {
                "image": f"p{n}.jpg",
                "annotations": [
                    {"label": kind, "coordinates": {"x": 12, "y": 7, "width": 16, "height": 10}}
                ],
            }
            for n, kind in enumerate(KINDS * 2)
        ]
    },
}
# The files, and the option that the refusal must offer and that must then work.
UNCLEAR = {
    "classes under sites": (
        in_splits(lambda s, ns: pictures(s + "/{kind}/{n}.jpg", ns), "north", "south"),
        {"class_level": 1},
    ),
    "kinds under classes": (
        in_splits(lambda s, ns: pictures(f"{{kind}}/{s}/{{n}}.jpg", ns), "young", "old"),
        {"class_level": 2},
    ),
    "a place in each name": (
        in_splits(lambda s, ns: pictures(f"{{kind}}_{s}_{{n}}.jpg", ns), "north", "south"),
        {"class_level": 2},
    ),
    "two columns of labels": (
        FLAT | {"a.csv": table("file,species,disease", "p{n},{kind},mange")},
        {"label_column": "species"},
    ),
    "two tables": (
        FLAT | {"a.csv": table("file,label", "p{n},{kind}"), "b.csv": table("file,tag", "p{n},x")},
        {"labels": "a.csv"},
    ),
    "annotations and a table": (
        BOXED["COCO"] | {"b.csv": table("file,label", "p{n},day")},
        {"labels": "coco"},
    ),
    "annotations, a table and names": (
        pictures("{kind}_{n}.jpg")
        | texts("{kind}_{n}.xml", xml("head"))
        | {"b.csv": table("file,label", "{kind}_{n},day")},
        {"labels": "folders"},
    ),
    "a code page": (
        FLAT | {"a.csv": table("file;label;lieu", "p{n}.jpg;{kind};forêt").encode("cp1252")},
        {"encoding": "cp1252"},
    ),
    "splits as numbers": (
        FLAT | {"a.csv": table("file,label,partition", "p{n},{kind},{k}")},
        {"split_column": "none"},
    ),
    "splits in MATLAB's format": (
        pictures("Images/{kind}/{n}.jpg") | {"test_list.mat": "MATLAB"},
        {"split_column": "none"},
    ),
    "a format that is not read": (
        FILED | {"cat/p0.json": {"shapes": []}},
        {"labels": "folders"},
    ),
}


@pytest.mark.parametrize("name", WHOLE)
def test_published_layouts_give_their_labels(tmp_path, name):
    assert_right(put(tmp_path, WHOLE[name]))


@pytest.mark.parametrize("name", SPLIT)
def test_the_authors_test_set_stays_the_test_set(tmp_path, name):
    assert_right(put(tmp_path, SPLIT[name]))
    assert sorted(map(number_of, vocat.load_dataset(tmp_path).test.ids)) == list(LATE)


@pytest.mark.parametrize("name", BOXED)
def test_every_format_gives_the_same_boxes(tmp_path, name):
    assert_right(put(tmp_path, BOXED[name]))
    whole = vocat.load_dataset(tmp_path).everything
    for image, (box,) in zip(whole.ids, whole.boxes):
        assert box == pytest.approx(Box(KINDS[number_of(image) % 3], *EDGES))


@pytest.mark.parametrize("name", UNCLEAR)
def test_two_plausible_readings_stop_and_name_the_option(tmp_path, name):
    files, keywords = UNCLEAR[name]
    ((keyword, value),) = keywords.items()
    with pytest.raises(vocat.InputError, match=rf'{keyword}=("?{value}|\.\.\.)'):
        vocat.load_dataset(put(tmp_path, files))
    assert_right(tmp_path, **keywords)


@pytest.mark.parametrize(
    "files, message",
    [
        (YOLO | {"classes.txt": "cat\ndog"}, "p2.txt, line 1: class 2 has no name"),
        (YOLO | {"labels/p1.txt": "1 0.5 0.5"}, "p1.txt, line 1"),
        (pictures("p{n}.jpg", EARLY) | {"a.json": coco("p{n}.jpg")}, "'p5.jpg' matches none"),
        (FLAT | {"a.json": coco("p{n}.jpg") | {"categories": [{"id": 1}]}}, "no 'name'"),
        (FILED | {"a.json": '{"images": [{"file_name": "p0.jpg"'}, "not whole JSON"),
    ],
)
def test_broken_annotations_are_named(tmp_path, files, message):
    with pytest.raises(vocat.InputError, match=message):
        vocat.load_dataset(put(tmp_path, files))


def test_a_box_with_no_edges_still_gives_its_label(tmp_path):
    assert_right(put(tmp_path, FLAT | {"a.json": coco("p{n}.jpg", box=[float("nan")] * 4)}))
    assert not any(vocat.load_dataset(tmp_path).everything.boxes)


def test_a_photograph_with_no_yolo_file_is_background_only_beside_a_yaml(tmp_path):
    assert_right(put(tmp_path, YOLO | {"images/p6.jpg": None, "classes.txt": "\n".join(KINDS)}))
    put(tmp_path, {"data.yaml": f"train: images\ntest: elsewhere\nnames: {KINDS}"})
    assert labels_of(tmp_path)["images/p6.jpg"] == []
    assert "no photographs at elsewhere" in vocat.load_dataset(tmp_path).account()
    assert_right(tmp_path, blank="unlabelled")


def test_a_name_ends_its_class_before_the_number(tmp_path):
    put(tmp_path, dict.fromkeys(["sea_lion_1.jpg", "sea_gull_1.jpg", "cat_1.jpg"]))
    assert vocat.load_dataset(tmp_path).classes == ["cat", "sea_gull", "sea_lion"]


def test_a_class_called_train_is_not_a_split(tmp_path):
    names = [f"{kind}/{n}.jpg" for n, kind in enumerate(["bus", "car", "train"] * 8)]
    rows = (f"{name},{name.split('/')[0]}" for name in names)
    put(tmp_path, dict.fromkeys(names) | {"labels.csv": "\n".join(["file,label", *rows])})
    data = vocat.load_dataset(tmp_path)
    assert data.classes == ["bus", "car", "train"] and data.test.labels.any(axis=0).all()


def test_a_table_finds_photographs_in_a_folder_beside_its_own(tmp_path):
    text = table("Filename,Label", "../images/p{n}.jpg,{kind}")
    put(tmp_path, pictures("images/p{n}.jpg") | {"labels/a.csv": text})
    assert_right(tmp_path / "labels/a.csv")


def by_twelfths(pattern):
    """Twelve groups of three, each of one class."""
    return [pattern.format(n=n, kind=KINDS[n % 3], g=n % 12) for n in MANY]


def with_column(heading):
    rows = [f"file,label,{heading}", *by_twelfths("p{n}.jpg,{kind},g{g}")]
    return pictures("p{n}.jpg", MANY) | {"a.csv": "\n".join(rows)}


@pytest.mark.parametrize(
    "files, keywords",
    [
        (with_column("lesion_id"), {}),
        (with_column("Patient"), {}),
        (with_column("farm"), {"group_column": "farm"}),
        (dict.fromkeys(by_twelfths("{kind}/video{g}/{n}.jpg")), {}),
        (dict.fromkeys(by_twelfths("train/{kind}/s{g}_jpg.rf.{n:032}.jpg")), {}),
        (
            pictures("p{n}.jpg", MANY)
            | {"a.json": coco("p{n}.jpg", MANY, None, seq_id=lambda n: n % 12)},
            {},
        ),
    ],
)
def test_images_of_one_subject_stay_in_one_split(tmp_path, files, keywords):
    data = vocat.load_dataset(put(tmp_path, files), **keywords)
    groups = [{number_of(name) % 12 for name in split.ids} for split in data.splits.values()]
    assert all(groups) and sum(map(len, groups)) == 12
    assert "Groups: 12 by" in data.account()
    assert len(set(vocat.load_dataset(tmp_path, group_column="none").everything.groups)) == 36
