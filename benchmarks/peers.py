"""The peer libraries, each called the way that its documentation recommends."""

import cv2
import numpy as np
from scipy.sparse import csr_matrix
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler

from benchmarks import vlfeat


def scaled(train, *others):
    """Histograms with each column stretched to [-1, 1], as svm-scale does."""
    parts = [part / part.sum(axis=1, keepdims=True).clip(1) for part in (train, *others)]
    scaler = MinMaxScaler((-1, 1)).fit(parts[0])
    return [scaler.transform(part) for part in parts]


def libsvm_given(train, labels, test, gamma):
    """libsvm, given the RBF kernel's matrices. Returns a function from a cost to probabilities.

    As in the thesis, an image is repeated for each of its labels.
    """
    from libsvm import svm, svmutil

    def given(vectors, y):
        """libsvm wants each row's number first, and a value in every place."""
        kernel = rbf_kernel(vectors, train[rows], gamma) + 1e-300
        numbered = csr_matrix(np.column_stack([np.arange(1, len(kernel) + 1), kernel]))
        return svm.svm_problem(y, numbered, isKernel=True)

    rows, classes = np.nonzero(labels)
    problem, new = given(train[rows], classes), given(test, np.zeros(len(test)))

    def probabilities(cost):
        model = svmutil.svm_train(problem, f"-t 4 -c {cost} -b 1 -m 500 -q")
        chances = np.empty((len(test), model.get_nr_class()))
        for row, own in enumerate(chances):  # svm_predict would copy each value in Python.
            svm.libsvm.svm_predict_probability(model, new.x[row], np.ctypeslib.as_ctypes(own))
        return chances[:, np.argsort(model.get_labels())]

    return probabilities


def documents(counts):
    words = np.arange(counts.shape[1]).astype(str)
    return [words.repeat(row).tolist() for row in counts.astype(int)]


def tomotopy_lda(counts, n_topics):
    """A model with its documents loaded, and the priors that ``GMLDA`` has."""
    import tomotopy

    model = tomotopy.LDAModel(k=n_topics, alpha=50 / n_topics, eta=0.1, seed=0)
    model.optim_interval = 0
    for document in documents(counts):
        model.add_doc(document)
    model.train(0)
    return model


def tomotopy_phi(model, n_words):
    phi = np.full((model.k, n_words), 1e-9, np.float32)
    phi[:, [int(word) for word in model.used_vocabs]] = [
        model.get_topic_word_dist(k) for k in range(model.k)
    ]
    return phi


def describer(bag):
    """A bag's dense descriptors from a JPEG, by OpenCV and VLFeat, at all or some of its scales."""

    def describe(path, sizes=bag.bin_sizes):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) / np.float32(255)
        return np.vstack(
            [vlfeat.dense_sift(vlfeat.smooth(grey, size / 6), bag.step, size)[1] for size in sizes]
        )

    return describe


def word_counter(bag, centres):
    import faiss

    describe, index = describer(bag), faiss.IndexFlatL2(centres.shape[1])
    index.add(centres)

    def count(path):
        faiss.omp_set_num_threads(1)  # The photographs run in parallel instead.
        return np.bincount(index.search(describe(path), 1)[1].ravel(), minlength=len(centres))

    return count
