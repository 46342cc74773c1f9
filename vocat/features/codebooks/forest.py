"""Randomized clustering forests (Moosmann, Triggs and Jurie, 2006).

Extremely randomized trees are grown to tell, from one descriptor, the class of its image. Their
predictions are thrown away: each leaf is a visual word, so a descriptor gives one word a tree.

The trees are three flat arrays, in which the roots come first. A node sends a descriptor to its
``children`` entry if the tested value is at most the threshold, and else to the node after that.
A leaf has a child of ``-1 - word``.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from sklearn.tree import ExtraTreeClassifier

from vocat.features.descriptors.sift import Descriptors
from vocat.runtime.archive import expect
from vocat.runtime.kernels import kernel
from vocat.runtime.parallel import parallel_map

Forest = dict[str, NDArray[Any]]


def fit_forest(
    descriptors: Descriptors,
    labels: NDArray[np.intp],
    n_words: int,
    n_trees: int,
    seed: int,
    n_jobs: int | None,
) -> Forest:
    columns = np.asfortranarray(descriptors)  # A split reads one column of many rows.

    def grow(number: int) -> Any:
        leaves = (n_words + number) // n_trees
        tree = ExtraTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, random_state=(seed + number) % 2**32
        )
        return tree.fit(columns, labels, check_input=False).tree_

    nodes = [(tree, 0) for tree in parallel_map(grow, range(n_trees), n_jobs)]
    features, thresholds, children, word = [], [], [], 0
    for tree, node in nodes:  # Breadth first: the list grows as it is read.
        is_leaf = tree.children_left[node] < 0
        features.append(0 if is_leaf else tree.feature[node])
        thresholds.append(0 if is_leaf else tree.threshold[node])
        children.append(-1 - word if is_leaf else len(nodes))
        word += is_leaf
        if not is_leaf:
            nodes += [(tree, tree.children_left[node]), (tree, tree.children_right[node])]
    return {
        "features": np.array(features, np.int32),
        "thresholds": np.array(thresholds, np.float32),
        "children": np.array(children, np.int32),
    }


def check_forest(forest: Forest, n_words: int, n_trees: int, length: int) -> None:
    features, children = forest["features"], forest["children"]
    size = len(children)
    for name, kind in (("features", np.int32), ("thresholds", np.float32), ("children", np.int32)):
        expect(forest[name], (size,), kind)
    leads_onward = (children > np.arange(size)) & (children < size - 1)
    if size < n_trees or not np.where(children < 0, children >= -n_words, leads_onward).all():
        raise ValueError("a tree points outside the forest")
    if features.min() < 0 or features.max() >= length:
        raise ValueError("a tree tests a value that descriptors lack")


def leaf_words(descriptors: Descriptors, forest: Forest, n_trees: int) -> NDArray[np.int32]:
    """(descriptors, trees): the leaf that each reaches in each."""
    return _descend(
        descriptors, forest["features"], forest["thresholds"], forest["children"], n_trees
    )


@kernel
def _descend(
    descriptors: Descriptors,
    features: NDArray[np.int32],
    thresholds: NDArray[np.float32],
    children: NDArray[np.int32],
    n_trees: int,
) -> NDArray[np.int32]:
    words = np.empty((len(descriptors), n_trees), np.int32)
    nodes = np.empty(16, np.uint32)
    # Sixteen descriptors step down together with no branches, so their memory reads overlap.
    # One at a time, counting a photograph with ten runs' forests takes a third longer.
    for start in range(0, len(descriptors), 16):
        size = min(16, len(descriptors) - start)
        for tree in range(n_trees):
            for i in range(size):
                nodes[i] = tree
            moving = True
            while moving:
                moving = False
                for i in range(size):
                    node = nodes[i]
                    child = children[node]
                    right = (
                        descriptors[np.uint64(start + i), np.uint32(features[node])]
                        > thresholds[node]
                    )
                    leaf = child >> 31
                    nodes[i] = (node & leaf) | ((child + right) & ~leaf)
                    moving |= child >= 0
            for i in range(size):
                words[start + i, tree] = -1 - children[nodes[i]]
    return words
