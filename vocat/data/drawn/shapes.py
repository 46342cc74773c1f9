"""The objects of the demo sets. Each stands on its pen's origin and is about one unit tall."""

import numpy as np

from vocat.data.drawn.canvas import Colour, Pen, mix

BRIGHT = [(214, 84, 70), (240, 178, 62), (58, 128, 176), (70, 150, 130), (150, 98, 160)]
CREAM, WOOD, DARK, LEAF = (246, 239, 224), (118, 82, 58), (52, 54, 68), (58, 116, 78)


def _paint(pen: Pen) -> Colour:
    return pen.canvas.vary(BRIGHT[pen.canvas.rng.integers(len(BRIGHT))])


def tree(pen: Pen) -> None:
    rng, green = pen.canvas.rng, pen.canvas.vary(LEAF, 16)
    pen.block(WOOD, -0.04, 0, 0.04, 0.45)
    if rng.random() < 0.45:
        for low in np.linspace(0.16, 0.72, 5):
            half = 0.36 - 0.33 * low
            pen.polygon(green + 30 * low, [(-half, low), (half, low), (0, low + 0.3)])
        return
    for shade in np.linspace(-18, 30, 22):
        pen.oval(green + shade, rng.normal(0, 0.13), rng.normal(0.66, 0.1), rng.uniform(0.07, 0.15))


def house(pen: Pen) -> None:
    rng = pen.canvas.rng
    half, eaves = rng.uniform(0.35, 0.6), rng.uniform(0.42, 0.62)
    pen.block(mix(_paint(pen), CREAM, rng.uniform(0.5, 1)), -half, 0, half, eaves)
    pen.block(WOOD, half * 0.4, eaves, half * 0.4 + 0.09, eaves + 0.36)
    ridge = float(rng.choice([0, half * 0.6]))
    roof = [
        (-half - 0.07, eaves),
        (half + 0.07, eaves),
        (ridge, eaves + 0.3),
        (-ridge, eaves + 0.3),
    ]
    pen.polygon(pen.canvas.vary((160, 76, 60), 20), roof)
    for number, x in enumerate(np.linspace(-half + 0.16, half - 0.16, 2 + int(half > 0.45))):
        pen.block(DARK if number else WOOD, x - 0.07, 0.18 if number else 0, x + 0.07, 0.35)
        if number:
            pen.line(CREAM, [(x, 0.18), (x, 0.35)], 0.012)
            pen.line(CREAM, [(x - 0.07, 0.27), (x + 0.07, 0.27)], 0.012)


def boat(pen: Pen) -> None:
    pen.polygon(_paint(pen), [(-0.45, 0.14), (0.5, 0.16), (0.32, 0), (-0.35, 0)])
    pen.line(DARK, [(0, 0.14), (0, 1)], 0.018)
    pen.polygon(CREAM, [(-0.03, 0.21), (-0.03, 0.97), (-0.42, 0.21)])
    pen.polygon(mix(_paint(pen), CREAM, 0.4), [(0.03, 0.21), (0.03, 0.85), (0.42, 0.21)])


def balloon(pen: Pen) -> None:
    turn = np.linspace(-0.85, np.pi + 0.85, 30)
    outline = np.vstack(
        [(0.07, 0.22), np.c_[0.34 * np.cos(turn), 0.66 + 0.34 * np.sin(turn)], (-0.07, 0.22)]
    )
    stripes = _paint(pen), CREAM
    for number, width in enumerate((1, 0.72, 0.44, 0.15)):
        pen.polygon(stripes[number % 2], outline * (width, 1))
    pen.line(DARK, [(-0.07, 0.22), (-0.05, 0.08), (0.05, 0.08), (0.07, 0.22)], 0.008)
    pen.block(WOOD, -0.06, 0, 0.06, 0.09)


def sheep(pen: Pen) -> None:
    for x in (-0.24, -0.13, 0.12, 0.22):
        pen.line(DARK, [(x, 0), (x, 0.25)], 0.04)
    for turn in np.linspace(0, 2 * np.pi, 11):
        pen.oval(pen.canvas.vary(CREAM, 5), 0.24 * np.cos(turn), 0.37 + 0.11 * np.sin(turn), 0.11)
    pen.oval(CREAM, 0, 0.37, 0.24, 0.12)
    pen.oval(DARK, 0.38, float(pen.canvas.rng.choice([0.2, 0.46])), 0.1, 0.07)


def car(pen: Pen) -> None:
    body = [
        (-0.55, 0.1),
        (0.55, 0.1),
        (0.53, 0.27),
        (0.3, 0.31),
        (0.15, 0.5),
        (-0.3, 0.5),
        (-0.54, 0.29),
    ]
    pen.polygon(_paint(pen), body)
    pen.polygon((196, 222, 234), [(-0.41, 0.32), (-0.09, 0.32), (-0.09, 0.46), (-0.28, 0.46)])
    pen.polygon((196, 222, 234), [(-0.05, 0.32), (0.23, 0.32), (0.13, 0.46), (-0.05, 0.46)])
    for x in (-0.32, 0.32):
        pen.oval(DARK, x, 0.11, 0.11)
        pen.oval(CREAM, x, 0.11, 0.045)


def windmill(pen: Pen) -> None:
    pen.polygon(
        mix(WOOD, CREAM, pen.canvas.rng.uniform(0.3, 0.9)),
        [(-0.2, 0), (0.2, 0), (0.11, 0.7), (-0.11, 0.7)],
    )
    pen.oval(DARK, 0, 0.7, 0.12, 0.09)
    pen.block(WOOD, -0.04, 0, 0.04, 0.14)
    for angle in pen.canvas.rng.uniform(0, np.pi) + np.arange(4) * np.pi / 2:
        axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        pen.polygon(
            CREAM, np.array([(0.1, 0), (0.5, 0), (0.5, 0.11), (0.1, 0.11)]) @ axes + (0, 0.7)
        )
        pen.line(WOOD, np.array([(0, 0), (0.5, 0)]) @ axes + (0, 0.7), 0.018)
        for along in np.linspace(0.1, 0.5, 6):
            pen.line(WOOD, np.array([(along, 0), (along, 0.11)]) @ axes + (0, 0.7), 0.01)


def lighthouse(pen: Pen) -> None:
    bands = _paint(pen), CREAM
    pen.oval((112, 112, 120), 0, 0, 0.3, 0.07)
    for number in range(6):
        low, high = number * 0.15, (number + 1) * 0.15
        wide, narrow = 0.17 - 0.08 * low, 0.17 - 0.08 * high
        pen.polygon(bands[number % 2], [(-wide, low), (wide, low), (narrow, high), (-narrow, high)])
    pen.block((255, 222, 120), -0.07, 0.9, 0.07, 1.03)
    pen.line(DARK, [(-0.14, 0.9), (0.14, 0.9)], 0.025)
    pen.polygon(DARK, [(-0.11, 1.03), (0.11, 1.03), (0, 1.14)])


def fence(pen: Pen) -> None:
    colour = mix(WOOD, CREAM, pen.canvas.rng.random())
    for x in np.linspace(-0.8, 0.8, 8):
        pen.line(colour, [(x, 0), (x, 0.32)], 0.04)
    for y in (0.1, 0.24):
        pen.line(colour, [(-0.85, y), (0.85, y)], 0.025)


def bush(pen: Pen) -> None:
    rng = pen.canvas.rng
    colour = pen.canvas.vary(LEAF if pen.canvas.rng.random() < 0.6 else (150, 146, 140))
    for shade in np.linspace(-10, 30, 7):
        pen.oval(
            np.add(colour, shade),
            rng.normal(0, 0.16),
            rng.uniform(0.08, 0.2),
            rng.uniform(0.08, 0.16),
        )


def cloud(pen: Pen) -> None:
    rng, colour = pen.canvas.rng, mix(pen.canvas.haze, (255, 255, 255), 0.7)
    for x in np.linspace(-0.5, 0.5, 6):
        pen.oval(colour, x, rng.uniform(0, 0.08), rng.uniform(0.2, 0.3), 0.24 - 0.26 * abs(x))


def tower(pen: Pen) -> None:
    rng = pen.canvas.rng
    half = rng.uniform(0.12, 0.22)
    wall = mix(pen.canvas.vary((96, 108, 132), 20), pen.canvas.haze, rng.uniform(0, 0.5))
    pen.block(wall, -half, 0, half, 1)
    for y in np.arange(0.08, 0.92, rng.uniform(0.09, 0.14)):
        for x in np.linspace(-half + 0.05, half - 0.05, 3):
            pen.block(
                mix(wall, (255, 230, 160), rng.uniform(0.2, 0.9)), x - 0.025, y, x + 0.025, y + 0.05
            )
