"""gensim's online LDA, in its own environment. Saves the seconds and topics after each pass."""

import sys
import time

import gensim
import numpy as np

if __name__ == "__main__":
    counts, result = np.load(sys.argv[1]), sys.argv[2]
    k, workers, patience = int(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5])
    corpus = list(gensim.matutils.Dense2Corpus(counts, documents_columns=False))
    words = {word: str(word) for word in range(counts.shape[1])}
    model = gensim.models.LdaMulticore(
        None, k, words, workers, 256, alpha=50 / k, eta=0.1, random_state=0
    )
    seconds, topics = [], []
    while sum(seconds) < patience:
        start = time.perf_counter()
        model.update(corpus)
        seconds.append(time.perf_counter() - start)
        topics.append(model.get_topics())
    np.savez(result, seconds=np.cumsum(seconds), topics=topics)
    print(gensim.__version__)
