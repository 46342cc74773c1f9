"""VOC annotations, class folders and tables of labels, as users really save them."""

import numpy as np
import pytest

import vocat
from tests.sample_files import labels_of, put, xml
from vocat.data.dataset import Box
from vocat.data.readers.voc import VOC_CLASSES, with_thesis_classes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_annotations_beside_the_photographs(tmp_path):
    box = "<bndbox><xmin>1.5</xmin><ymin>2</ymin><xmax>7</xmax><ymax>8.0</ymax></bndbox>"
    files = {
        "a.xml": xml("Dog", "dog ", f"<name>person</name>{box}<part><name>hand</name></part>"),
        "b.xml": b"\xef\xbb\xbf" + xml("DOG", "<name>dog</name><difficult>1</difficult>").encode(),
        "c.XML": ('<?xml version="1.0" encoding="ISO-8859-1"?>\r\n' + xml("café")).encode(
            "latin-1"
        ),
        "d.xml": xml("<name>dog</name><difficult> 1 </difficult>"),
        "e.xml": xml(),
    }
    put(tmp_path, files | dict.fromkeys(["a.jpg", "b.PNG", "c.jpg", "d.jpg", "e.jpg"]))
    assert labels_of(tmp_path) == {
        "a": ["dog", "person"],
        "b": ["dog"],
        "c": ["café"],
        "d": ["?dog"],
        "e": [],
    }
    whole = vocat.load_dataset(tmp_path).everything
    assert whole.boxes[whole.ids.index("a")] == [Box("person", 0.5, 1, 7, 8)]
    assert np.isnan(whole.target[whole.ids.index("d"), 1])


@pytest.fixture
def devkit(tmp_path):
    files = {f"Annotations/{n:06}.xml": xml(name) for n, name in enumerate(VOC_CLASSES)}
    files |= dict.fromkeys(f"JPEGImages/{n:06}.jpg" for n in range(20))
    files["ImageSets/Main/train.txt"] = "\ufeff" + "\r\n\r\n".join(f"{n:06} " for n in range(11))
    files["ImageSets/Main/val.txt"] = "\n".join(f"{n:06}" for n in range(11, 20))
    files["ImageSets/Main/test.txt"] = "900001\n900002\n"
    return put(tmp_path / "VOCdevkit" / "VOC2008", files)


def test_devkit_lists_are_kept_and_a_users_classes_are_never_altered(devkit):
    data = vocat.load_dataset(devkit.parents[1])
    assert data.train.ids == [f"{n:06}" for n in range(11)]
    assert (len(data.val), len(data.test)) == (3, 6)
    assert with_thesis_classes(data).classes == VOC_CLASSES


def test_every_missing_or_broken_file_is_named(devkit):
    (devkit / "JPEGImages/000003.jpg").unlink()
    (devkit / "Annotations/000012.xml").unlink()
    put(devkit, {"Annotations/000005.xml": "<annotation><object>"})
    with pytest.raises(vocat.InputError) as raised:
        vocat.load_dataset(devkit)
    assert all(name in str(raised.value) for name in ("000003", "000012", "000005"))


def test_a_list_saved_as_utf16_is_read(devkit):
    listed = "\r\n".join(f"{n:06}" for n in range(11)).encode("utf-16")
    assert len(vocat.load_dataset(put(devkit, {"ImageSets/Main/train.txt": listed})).train) == 11


def test_an_empty_training_list_is_not_taken_for_no_list(devkit):
    with pytest.raises(vocat.InputError, match="lists no images"):
        vocat.load_dataset(put(devkit, {"ImageSets/Main/train.txt": ""}))


def test_xml_cannot_pull_in_other_files(tmp_path):
    secret = put(tmp_path, {"secret.txt": "hidden"}) / "secret.txt"
    entity = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'
    assert labels_of(put(tmp_path, {"a.jpg": None, "a.xml": entity + xml("cat&x;")})) == {
        "a": ["cat"]
    }


@pytest.mark.parametrize(
    "files, expected",
    [
        (["cat/1.jpg", "Dog/deep/2.png", "__MACOSX/cat/3.jpg"], ["cat", "Dog"]),
        (["wrapper/cat/1.jpg", "wrapper/None/2.jpg"], ["cat", "None"]),
        (["car/1.jpg", "train/2.jpg"], ["car", "train"]),
        (["Train/cat/1.jpg", "Train/dog/2.jpg", "TEST/Cat/3.jpg"], ["cat", "dog"]),
        (["cat/train/1.jpg", "dog/train/2.jpg", "cat/test/3.jpg"], ["cat", "dog"]),
        (["cat_1.jpg", "sea_lion_2.jpg"], ["cat", "sea_lion"]),
        (["10/a.jpg", "9/b.jpg"], ["9", "10"]),
    ],
)
def test_folder_layouts(tmp_path, files, expected):
    data = vocat.load_dataset(put(tmp_path, dict.fromkeys(files) | {"README.txt": "hello"}))
    assert data.classes == expected
    assert data.train.target.ndim == 1
    assert all("3.jpg" not in name for name in (data.train + data.val).ids)


@pytest.mark.parametrize(
    "files, message",
    [
        (["cat/1.jpg", "dog/2.jpg", "loose.jpg"], "loose.jpg"),
        (["IMG_001.jpg", "IMG_002.jpg"], "no classes"),
        (["cat_north_1.jpg", "cat_south_1.jpg", "dog_north_1.jpg"], "underscore"),
        (["train/cat/1.jpg", "test/cat/2.jpg", "extra/cat/3.jpg"], "3.jpg"),
        ([], "no photographs"),
    ],
)
def test_unclear_layouts_are_refused(tmp_path, files, message):
    with pytest.raises(vocat.InputError, match=message):
        vocat.load_dataset(put(tmp_path, dict.fromkeys(files)))


PHOTOS = dict.fromkeys(["images/000005.jpg", "images/2008_000008.JPG", "images/é b.png"])
TRUTH = dict(zip(PHOTOS, (["NA"], ["NA", "None"], ["None"])))


@pytest.mark.parametrize(
    "text",
    [
        'path,labels\nimages/000005.jpg,NA\nimages/2008_000008.JPG,"NA,None"\nimages/é b.png,None',
        "\ufeffMy survey;\r\n;\r\nFile Name;Label\r\n000005;NA\r\n"
        ";\r\n2008_000008; None | NA\r\nÉ B;None.\r\n",
        "sep=;\nimage;tags;notes\nimages\\000005.jpg;NA;x\n"
        "2008_000008.jpg;NA,None;\nC:\\old\\images\\é b.png;None;",
        "id\tfile\tclass\n1\t000005\tNA\n2\t2008_000008\tNA\n3\t2008_000008\tNone\n4\té b\tNone\n",
        "image,NA,None,,\n000005,1,0,,\n2008_000008,TRUE,yes,,\né b,0.0,1.00E+00\n",
        "image;NA;None;age\n000005;x;;31\n2008_000008;X;x;7\né b;;x;52\n",
        "000005,NA\n2008_000008,NA;None\né b,None\n",
        "file,NA,None\n5,1,-1\n2008_000008,1,1\né b,-1,1\n",
        "file\tlabel\n000005\tNA\n2008_000008\tNA|None\né b\tNone\n".encode("utf-16"),
        "file,labels\n000005,['NA']\n2008_000008,\"['NA', 'None']\"\né b,['None']\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    put(tmp_path, PHOTOS | {"My Labels.CSV": text, "budget.csv": "a,b\n1,2\n"})
    assert labels_of(tmp_path) == labels_of(tmp_path / "My Labels.CSV") == TRUTH


@pytest.mark.parametrize(
    "text, message",
    [
        ("file,label\né b,x\n".encode("cp1252"), "UTF-8"),
        ('file,label\n000005,"x\né b,y\n', "line 2: a quote"),
        ("file,label\n", "no rows"),
        ("file,label\n6,x\n000005,y\nnone.jpg,y", r"(?s)line 2.*line 4"),
        ("file,label\n000005,cat,dog\n", "line 2: more cells"),
        ("file,a,b\n000005,1,-1\né b,0,1\n", "'-1'"),
        ("file,a,A\n000005,1,0\n", "more than one column"),
        ("file,label\n000005,cat dog\né b,cat\n2008_000008,dog", "one label or several"),
        ("file,label,split\n000005,a,train\né b,b,tset", "'tset'"),
        ("file,label,split,group\n000005,a,train,P1\né b,b,test,p1", "p1"),
    ],
)
def test_ambiguous_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(vocat.InputError, match=message):
        vocat.load_dataset(put(tmp_path, PHOTOS | {"labels.csv": text}))


def test_a_blank_among_zeros_is_unknown(tmp_path):
    put(tmp_path, PHOTOS | {"labels.csv": "file,a,b\n000005,1,\né b,0,1\n"})
    assert labels_of(tmp_path) == {"images/000005.jpg": ["a", "?b"], "images/é b.png": ["b"]}
    assert "2008_000008" in vocat.load_dataset(tmp_path).notes[0]


def test_saved_predictions_are_not_taken_for_labels(tmp_path):
    put(
        tmp_path,
        {
            "cat/1.jpg": None,
            "dog/2.jpg": None,
            "out.csv": "path,labels,cat,dog\ncat/1.jpg,dog,0.100000,0.900000\n",
        },
    )
    assert labels_of(tmp_path) == {"cat/1.jpg": ["cat"], "dog/2.jpg": ["dog"]}


def test_a_copy_in_train_and_test_is_reported(tmp_path):
    put(tmp_path, dict.fromkeys(["train/a/1.jpg", "train/b/2.jpg"]))
    put(tmp_path, {"test/a/copy.jpg": (tmp_path / "train/a/1.jpg").read_bytes()})
    with pytest.warns(UserWarning, match=r"several splits.*copy.jpg"):
        vocat.load_dataset(tmp_path)


def test_our_splits_keep_groups_and_copies_together(tmp_path):
    rows = "\n".join(f"{n}.png,{'ab'[n % 2]},patient {n // 4}" for n in range(60))
    put(
        tmp_path,
        dict.fromkeys(f"{n}.png" for n in range(60)) | {"labels.csv": "file,label,group\n" + rows},
    )
    put(tmp_path, {"58.png": (tmp_path / "0.png").read_bytes()})
    for seed in range(8):
        splits = vocat.load_dataset(tmp_path, random_state=seed).splits
        where = {int(name[:-4]): split for split in splits for name in splits[split].ids}
        assert all(where[n] == where[n // 4 * 4] for n in range(60)) and where[0] == where[58]
        assert len(set(where.values())) == 3


def test_a_misspelt_name_gets_the_near_match():
    with pytest.raises(vocat.InputError, match="Did you mean 'voc2008'"):
        vocat.load_dataset("voc208")


def test_the_demo_set_is_synthetic_imbalanced_and_multi_label(demo):
    sizes = demo.train.labels.sum(axis=0)
    assert "synthetic" in demo.title and demo.train.target.ndim == 2
    assert sizes.max() > 4 * sizes.min() and demo.train.ignore.any()


def test_real_voc_agrees_with_the_official_class_lists(real_data, voc):
    data = vocat.load_dataset(real_data / "VOC2008")
    assert [len(split) for split in data.splits.values()] == [2111, 350, 1871]
    whole = data.everything
    for column, name in enumerate(data.classes):
        lines = (real_data / f"VOC2008/ImageSets/Main/{name}_trainval.txt").read_text(
            encoding="utf-8"
        )
        listed = {line.split()[0]: int(line.split()[1]) for line in lines.splitlines()}
        assert (
            dict(zip(whole.ids, 2 * whole.labels[:, column] + whole.ignore[:, column] - 1))
            == listed
        )
    assert voc.classes[-1] == "no_object" and "train" not in voc.classes
    assert (whole.labels | whole.ignore)[
        voc.everything.labels[:, -1], data.classes.index("train")
    ].all()
