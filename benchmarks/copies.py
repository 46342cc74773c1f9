"""How many planted copies are found, how many distinct pictures are joined, and what it costs."""

import numpy as np
from PIL import Image, ImageEnhance


def cropped(image, rng, most=0.08):
    left, top, right, bottom = rng.uniform(0, most, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def resized(image, rng):
    factor = rng.uniform(0.4, 0.9)
    return image.resize((round(image.width * factor), round(image.height * factor)))


def turned(image, rng):
    return image.transpose(Image.Transpose(rng.integers(7)))


def dimmed(image, rng):
    image, gamma = ImageEnhance.Brightness(image).enhance(rng.uniform(0.5, 0.9)), rng.uniform(1, 1.3)
    return image.point(lambda value: 255 * (value / 255) ** gamma)


def next_frame(image, rng):
    """The camera shakes, something in the view moves, and the sensor's noise is new."""
    pixels = np.array(cropped(image.rotate(rng.uniform(-2, 2), Image.Resampling.BICUBIC), rng, 0.06))
    height, width = np.array(pixels.shape[:2]) // 3
    top, left = rng.integers(2 * height), rng.integers(2 * width)
    subject = pixels[top : top + height, left : left + width]
    subject[:] = np.roll(subject, width // 6, axis=1)
    return Image.fromarray(rng.normal(pixels, 3).clip(0, 255).astype(np.uint8))


EDITS = {
    "saved again": lambda image, rng: image,
    "resized": resized,
    "flipped or turned": turned,
    "dimmed": dimmed,
    "cropped": cropped,
    "next frame": next_frame,
    "cropped, turned, resized and dimmed": lambda image, rng: dimmed(
        resized(turned(cropped(image, rng), rng), rng), rng
    ),
}


def plant(paths, folder, seed=0):
    """One copy of each picture, as a JPEG of quality 50 to 90. The edits take turns."""
    rng, edits = np.random.default_rng(seed), list(EDITS.values())
    planted = [folder / f"{row}.jpg" for row in range(len(paths))]
    for row, path in enumerate(paths):
        with Image.open(path) as image:
            copy = edits[row % len(edits)](image.convert("RGB"), rng)
        copy.save(planted[row], quality=int(rng.integers(50, 91)))
    return planted
