"""Drawn data sets that need no download: ``demo`` (objects) and ``demo-scenes``."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from vocat.data.drawn import shapes
from vocat.data.drawn.canvas import HEIGHT, WIDTH, Canvas, Pen, mix
from vocat.data.store import stored_folder
from vocat.runtime.fingerprint import code_fingerprint
from vocat.runtime.parallel import parallel_map

DEMOS = ("demo", "demo-scenes")
OBJECT_SPLITS = {"train": 360, "val": 100, "test": 240}
SCENES_PER_CLASS = 60
DIFFICULT_BELOW = 24  # Pixels on a box's longer side.

_SKIES = [
    ((92, 156, 214), (214, 234, 242)), ((120, 176, 206), (244, 238, 214)),
    ((96, 104, 168), (250, 196, 152)), ((142, 164, 190), (226, 228, 226)),
]  # fmt: skip
# Chance on land, chance by the sea, where it stands, and its usual height in pixels.
_OBJECTS = {
    "tree": (0.55, 0.25, "land", 95), "house": (0.33, 0.18, "land", 70),
    "boat": (0, 0.55, "water", 70), "balloon": (0.15, 0.15, "sky", 70),
    "sheep": (0.2, 0.04, "land", 52), "car": (0.13, 0.08, "land", 62),
    "windmill": (0.11, 0.02, "land", 85), "lighthouse": (0.01, 0.2, "land", 90),
}  # fmt: skip
# The chance of each ingredient of a scene. Classes share ingredients, so that they get confused.
_SCENES = {
    "city": {"towers": 0.95, "road": 0.4, "sea": 0.15, "trees": 0.15, "houses": 0.2},
    "coast": {"sea": 1.0, "peaks": 0.2, "houses": 0.15, "trees": 0.1, "sand": 0.6},
    "desert": {"sand": 0.95, "peaks": 0.35, "road": 0.15},
    "farmland": {"furrows": 0.85, "trees": 0.2, "houses": 0.2, "peaks": 0.15},
    "forest": {"trees": 1.0, "peaks": 0.25, "road": 0.1},
    "highway": {"road": 1.0, "trees": 0.15, "towers": 0.15, "sand": 0.2, "furrows": 0.15},
    "mountain": {"peaks": 1.0, "trees": 0.2, "sea": 0.15},
    "village": {"houses": 1.0, "trees": 0.25, "furrows": 0.2, "road": 0.15},
}


def demo_folder(name: str) -> Path:
    build = _write_objects if name == "demo" else _write_scenes
    return stored_folder(f"synthetic-{name}-{code_fingerprint(__name__)[:8]}", build)


def _write_objects(folder: Path) -> None:
    for child in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / child).mkdir(parents=True)
    stems = [f"synthetic_{number:04}" for number in range(sum(OBJECT_SPLITS.values()))]

    def write(number: int) -> None:
        canvas, objects = _draw_objects(np.random.default_rng([1, number]))
        _save(canvas, folder / "JPEGImages" / f"{stems[number]}.jpg")
        xml = f"<annotation>{''.join(objects)}</annotation>"
        (folder / "Annotations" / f"{stems[number]}.xml").write_text(xml, encoding="utf-8")

    parallel_map(write, range(len(stems)), progress="Drawing the demo set")
    for split, size in OBJECT_SPLITS.items():
        listed, stems = stems[:size], stems[size:]
        (folder / "ImageSets/Main" / f"{split}.txt").write_text("\n".join(listed), encoding="utf-8")


def _write_scenes(folder: Path) -> None:
    def write(number: int) -> None:
        rng, name = np.random.default_rng([2, number]), list(_SCENES)[number % len(_SCENES)]
        has = {part for part, chance in _SCENES[name].items() if rng.random() < chance}
        canvas, horizon, shore = _landscape(rng, has)
        crowds = {
            "towers": (shapes.tower, 130, 9),
            "trees": (shapes.tree, 75, 22),
            "houses": (shapes.house, 45, 7),
        }
        things = [
            (rng.uniform(shore, HEIGHT), shape, height)
            for part, (shape, height, most) in crowds.items()
            if part in has
            for _ in range(rng.integers(2, most))
        ]
        for y, shape, height in sorted(things, key=lambda thing: thing[0]):
            _place(canvas, shape, y, height * (0.5 + (y - horizon) / HEIGHT))
        (folder / name).mkdir(exist_ok=True)
        _save(canvas, folder / name / f"synthetic_{number:04}.jpg")

    parallel_map(write, range(SCENES_PER_CLASS * len(_SCENES)), progress="Drawing the demo scenes")


def _draw_objects(rng: np.random.Generator) -> tuple[Canvas, list[str]]:
    chances = {"sea": 0.35, "peaks": 0.35, "furrows": 0.25, "sand": 0.1}
    has = {part for part, chance in chances.items() if rng.random() < chance}
    canvas, horizon, shore = _landscape(rng, has)
    ground = {
        "sky": (70, horizon),
        "water": (horizon + 10, shore - 6),
        "land": (shore + 8, HEIGHT - 4),
    }
    things: list[tuple[float, str, float]] = []
    while not things:
        for name, (inland, seaside, place, height) in _OBJECTS.items():
            if rng.random() < (seaside if "sea" in has else inland):
                sizes = height * rng.lognormal(
                    0, 0.3, rng.integers(1, 4 if name in ("tree", "sheep") else 3)
                )
                sizes *= 0.3 if rng.random() < 0.06 else 1
                things += [(rng.uniform(*ground[place]), name, size) for size in sizes]
    for clutter in rng.choice(["bush", "bush", "fence"], rng.integers(1, 6)):
        things.append((rng.uniform(*ground["land"]), clutter, rng.uniform(25, 60)))
    objects = []
    for y, name, size in sorted(things):
        left, top, right, bottom = _place(canvas, getattr(shapes, name), y, size).bounds() + 1
        if name in _OBJECTS:
            difficult = max(right - left, bottom - top) < DIFFICULT_BELOW
            objects.append(
                f"<object><name>{name}</name><difficult>{difficult:d}</difficult><bndbox>"
                f"<xmin>{left:.0f}</xmin><ymin>{top:.0f}</ymin>"
                f"<xmax>{right:.0f}</xmax><ymax>{bottom:.0f}</ymax></bndbox></object>"
            )
    return canvas, objects


def _landscape(rng: np.random.Generator, has: set[str]) -> tuple[Canvas, float, float]:
    """Sky and ground, with the heights of the horizon and of the near shore."""
    zenith, haze = _SKIES[rng.integers(len(_SKIES))]
    canvas = Canvas(rng, zenith, haze)
    pen, horizon = canvas.pen(), rng.uniform(100, 140)
    if rng.random() < 0.4:
        pen.oval(
            mix(haze, (255, 246, 200), 0.8),
            rng.uniform(0, WIDTH),
            rng.uniform(20, 80),
            rng.uniform(9, 18),
        )
    for _ in range(rng.integers(0, 5)):
        _place(canvas, shapes.cloud, rng.uniform(15, horizon - 30), rng.uniform(25, 70))

    def ridge(colour: np.ndarray, ys: np.ndarray) -> None:
        outline = np.c_[np.linspace(0, WIDTH, len(ys)), ys]
        pen.polygon(colour, np.vstack([outline, (WIDTH, HEIGHT), (0, HEIGHT)]))

    def rolling(level: float, swing: float) -> np.ndarray:
        return level + swing * np.sin(np.linspace(0, rng.uniform(2, 7), 60) + rng.uniform(0, 7))

    for distance in (0.6, 0.35) if "peaks" in has else ():
        corners = horizon - rng.uniform(0, 125 * distance, rng.integers(6, 12))
        jagged = np.interp(np.linspace(0, len(corners) - 1, 50), range(len(corners)), corners)
        ridge(mix(canvas.vary((84, 96, 128)), haze, distance), jagged + rng.normal(0, 1.5, 50))
    shore, land = horizon, canvas.vary((222, 188, 130) if "sand" in has else (118, 164, 92))
    if "sea" in has:
        shore, water = horizon + rng.uniform(50, 75), mix(canvas.vary((44, 112, 156)), haze, 0.2)
        ridge(water, np.full(2, horizon))
        for x, y in rng.uniform((0, horizon), (WIDTH, shore), (70, 2)):
            pen.line(
                mix(water, haze, rng.uniform(0.1, 0.5)), [(x, y), (x + rng.uniform(4, 20), y)], 0.7
            )
    for depth in (0, 0.3, 0.62):
        level = shore + depth * (HEIGHT - shore)
        ridge(
            mix(canvas.vary(land, 5) - 22 * depth, haze, 0.3 - 0.4 * depth), rolling(level - 4, 6)
        )
    vanishing, top = rng.uniform(60, WIDTH - 60), shore + 6
    for x in np.arange(-400, 700, rng.uniform(25, 50)) if "furrows" in has else ():
        pen.line(
            land - 24,
            [(vanishing + 0.45 * (x - vanishing), (top + HEIGHT) / 2 - 10), (x, HEIGHT)],
            1.5,
        )
    for x, y in rng.uniform((0, top), (WIDTH, HEIGHT), (rng.integers(10, 90), 2)):
        pen.line(land - 34, [(x - 2, y - 3), (x, y), (x + 1.5, y - 4)], 0.6)
    if "road" in has:
        near = vanishing + rng.uniform(-60, 60)
        pen.polygon(
            (92, 94, 104),
            [(vanishing - 4, top), (vanishing + 4, top), (near + 95, HEIGHT), (near - 95, HEIGHT)],
        )
        for along in np.linspace(0.1, 0.9, 5):
            ends = [mix((vanishing, top), (near, HEIGHT), share) for share in (along, along + 0.09)]
            pen.line(shapes.CREAM, ends, 3 * along)
    return canvas, horizon, shore


def _place(canvas: Canvas, shape: Callable[[Pen], None], y: float, size: float) -> Pen:
    pen = canvas.pen(canvas.rng.uniform(15, WIDTH - 15), y, size, loose=True)
    shape(pen)
    return pen


def _save(canvas: Canvas, path: Path) -> None:
    # Not cv2.imwrite, which cannot open every path on Windows.
    path.write_bytes(
        cv2.imencode(".jpg", canvas.finish(), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    )
