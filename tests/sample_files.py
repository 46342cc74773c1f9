"""Small data sets on disk, and what vocat makes of them."""

import json

import numpy as np
from PIL import Image

import vocat

KINDS = ["cat", "dog", "fox"]


def put(root, files):
    """Text or bytes as given, a list or dictionary as JSON, and None as a picture of its own."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            rng = np.random.default_rng(list(name.encode(errors="replace")))
            Image.fromarray(rng.integers(256, size=(20, 40), dtype=np.uint8)).save(path)
        elif isinstance(content, list | dict):
            path.write_text(json.dumps(content), encoding="utf-8")
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def filled(pattern, numbers=range(6)):
    """``{n}`` is each number, ``{kind}`` its class, and ``{k}`` the number of that class."""
    return [pattern.format(n=n, k=n % 3, kind=KINDS[n % 3]) for n in numbers]


def pictures(pattern, numbers=range(6)):
    return dict.fromkeys(filled(pattern, numbers))


def texts(name, content, numbers=range(6)):
    return dict(zip(filled(name, numbers), filled(content, numbers)))


def table(header, row, numbers=range(6)):
    return "\n".join([*filter(None, [header]), *filled(row, numbers)]) + "\n"


def labels_of(source, **keywords):
    """Each image's classes, with a question mark before those that are unknown."""
    data = vocat.load_dataset(source, **keywords)
    whole, names = data.everything, np.array(data.classes)
    return {
        name: [*names[row], *("?" + n for n in names[unsure])]
        for name, row, unsure in zip(whole.ids, whole.labels, whole.ignore)
    }


def xml(*objects):
    body = "".join(
        f"<object><name>{o}</name></object>" if "<" not in o else f"<object>{o}</object>"
        for o in objects
    )
    return f"<annotation><filename>wrong.jpg</filename><size>0</size>{body}</annotation>"


def coco(pattern, numbers=range(6), box=(4, 2, 16, 10), **image_facts):
    return {
        "images": [
            {"id": n, "file_name": name} | {key: fact(n) for key, fact in image_facts.items()}
            for n, name in zip(numbers, filled(pattern, numbers))
        ],
        "annotations": [
            {"id": n, "image_id": n, "category_id": n % 3 + 1} | ({"bbox": box} if box else {})
            for n in numbers
        ],
        "categories": [{"id": k, "name": name} for k, name in enumerate(["animals", *KINDS])],
    }
