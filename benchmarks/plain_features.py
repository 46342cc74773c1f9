"""What each tuned kernel of ``vocat.features`` would be if it were written plainly."""

import math

import cv2
import numba
import numpy as np

from vocat.features.descriptors.cells import _direction
from vocat.features.descriptors.sift import _EPSILON, CLIP
from vocat.runtime.kernels import _OPTIONS

compiled = numba.njit(**_OPTIONS)


def nearest_words(descriptors, centres):
    scores = descriptors @ centres.T
    scores -= (centres**2).sum(axis=1) / 2
    return scores.argmax(axis=1).astype(np.int32)


def moments(mixture, points, cells, n_cells):
    weights, offsets = mixture.log_density_terms()
    mass = np.zeros((n_cells, len(weights)), np.float32)
    sums = np.zeros((n_cells, *weights.shape), np.float32)
    for start in range(0, len(points), 512):
        rows = slice(start, start + 512)
        powers = np.hstack([points[rows], points[rows] ** 2])
        scores = powers @ weights.T
        scores += offsets
        _add_likely(scores, scores.max(axis=1), powers, cells[rows], mass, sums)
    return mass, sums


@compiled
def _add_likely(scores, tops, powers, cells, mass, sums):
    likely, shares = np.empty(scores.shape[1], np.uint32), np.empty(scores.shape[1], np.float32)
    for point in range(len(scores)):
        count, whole, cell = 0, np.float32(0), np.uint32(cells[point])
        for gaussian in range(scores.shape[1]):
            gap = scores[point, gaussian] - tops[point]
            if gap > np.float32(math.log(1e-4)):
                likely[count], shares[count] = gaussian, math.exp(gap)
                count, whole = count + 1, whole + shares[count]
        for i in range(count):
            gaussian, share = likely[i], shares[i] / whole
            mass[cell, gaussian] += share
            for value in range(powers.shape[1]):
                sums[cell, gaussian, value] += share * powers[point, value]


def leaf_words(descriptors, forest, n_trees):
    return _descend(descriptors, *forest.values(), n_trees)


@compiled
def _descend(descriptors, features, thresholds, children, n_trees):
    words = np.empty((len(descriptors), n_trees), np.int32)
    for row in range(len(descriptors)):
        for tree in range(n_trees):
            node = tree
            while children[node] >= 0:
                node = children[node] + (descriptors[row, features[node]] > thresholds[node])
            words[row, tree] = -1 - children[node]
    return words


def smooth(grey, weights):
    window = np.concatenate([weights[:0:-1], weights])
    return cv2.sepFilter2D(grey, -1, window, window, borderType=cv2.BORDER_REPLICATE)


def pool_cells(grey, corners, bin_size):
    """Pool down only the rows, and then across only the columns, that hold a cell."""
    places = corners[:, :, None] + bin_size * np.arange(4, dtype=np.int32)
    return _pool(grey, places, bin_size)


@compiled
def _pool(grey, places, bin_size):
    height, width = grey.shape
    planes = np.zeros((height, 8 * width), np.float32)
    sizes, angles = np.empty(width, np.float32), np.empty(width, np.float32)
    across = np.empty(width, np.float32)
    for y in range(height):
        above, below = grey[max(y - 1, 0)], grey[min(y + 1, height - 1)]
        left, right, inner = grey[y, :-2], grey[y, 2:], across[1:]
        for x in range(width - 2):
            inner[x] = np.float32(0.5) * (right[x] - left[x])
        across[0], across[-1] = grey[y, 1] - grey[y, 0], grey[y, -1] - grey[y, -2]
        per_row = np.float32(0.5 if 0 < y < height - 1 else 1)
        for x in range(width):
            dx, dy = across[x], per_row * (below[x] - above[x])
            sizes[x], angles[x] = math.sqrt(dx * dx + dy * dy), _direction(dx, dy)
        for x in range(width):
            lower = int(angles[x])
            share = sizes[x] * (angles[x] - np.float32(lower))
            planes[y, 8 * x + (lower & 7)] = sizes[x] - share
            planes[y, 8 * x + (lower + 1 & 7)] = share
    numbers, slots = np.zeros((height, width), np.int32), np.zeros((len(places), 16), np.int32)
    wanted, count = np.zeros(height, np.bool_), 0
    for i in range(len(places)):
        for cell in range(16):
            x, y = places[i, 0, cell % 4], places[i, 1, cell // 4]
            if 0 <= x < width and 0 <= y < height:
                if not numbers[y, x]:
                    count += 1
                    numbers[y, x], wanted[y] = count, True
                slots[i, cell] = numbers[y, x]
    cells, line = np.zeros((count + 1, 8), np.float32), np.empty(8 * width, np.float32)
    for y in np.flatnonzero(wanted):
        line[:] = 0
        for tap in range(1 - bin_size, bin_size):
            row, weight = planes[min(max(y + tap, 0), height - 1)], 1 - abs(tap) / bin_size
            for value in range(len(line)):
                line[value] += np.float32(weight) * row[value]
        for x in np.flatnonzero(numbers[y]):
            slot = np.uint32(numbers[y, x])
            for tap in range(1 - bin_size, bin_size):
                start = np.uint64(8 * min(max(x + tap, 0), width - 1))
                weight = np.float32(1 - abs(tap) / bin_size)
                for direction in range(8):
                    cells[slot, direction] += weight * line[start + np.uint64(direction)]
    return slots, cells


@compiled
def gather(slots, cells, weights, root, floor, descriptors, column):
    values = np.empty(128, np.float32)
    for i in range(len(slots)):
        for cell in range(16):
            slot = np.uint32(slots[i, cell])
            for direction in range(8):
                values[8 * cell + direction] = cells[slot, direction]
        mass = squares = np.float32(0)
        for value in range(128):
            values[value] *= weights[value]
            mass, squares = mass + values[value], squares + values[value] ** 2
        scale = np.float32(mass >= floor) / (math.sqrt(squares) + _EPSILON)
        mass = squares = np.float32(0)
        for value in range(128):
            values[value] = min(values[value] * scale, np.float32(CLIP))
            mass, squares = mass + values[value], squares + values[value] ** 2
        scale = np.float32(1) / ((mass if root else math.sqrt(squares)) + _EPSILON)
        for value in range(128):
            scaled = scale * values[value]
            descriptors[i, np.uint64(column + value)] = math.sqrt(scaled) if root else scaled


def products(image, scale):
    dx = cv2.Sobel(image, -1, 1, 0, ksize=1, scale=scale / 2)
    dy = cv2.Sobel(image, -1, 0, 1, ksize=1, scale=scale / 2, borderType=cv2.BORDER_REPLICATE)
    return dx * dx, dy * dy, dx * dy


def measure(xx, yy, xy, k):
    return xx * yy - xy**2 - k * (xx + yy) ** 2


def improved_vector(mass, sums, priors, means, variances):
    totals, squares = np.hsplit(sums, 2)
    first = totals - mass[:, None] * means
    second = squares - means * (totals + first)
    stretch = np.float32(0.5**0.5) * (second / variances - mass[:, None])
    scale = ((mass >= 1e-5) / np.sqrt(priors))[:, None]
    vector = (np.array([first / np.sqrt(variances), stretch]) * scale).ravel()
    sizes = abs(vector)
    return np.copysign(np.sqrt(sizes / (sizes.sum() + np.float32(1e-30))), vector)


def colour_gather(means, squares, corners, bin_size):
    rows, columns = np.divmod(np.arange(16), 4)
    places = (
        (corners[:, 1:] + bin_size * rows) * means.shape[1] + corners[:, :1] + bin_size * columns
    )
    mean, square = (
        part.reshape(-1, 3).take(places, 0).reshape(-1, 48) for part in (means, squares)
    )
    return np.hstack([mean, np.sqrt(np.maximum(square - mean**2, 0))])
