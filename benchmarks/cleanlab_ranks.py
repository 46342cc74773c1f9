"""cleanlab's quality of each label, by the route that it documents, in its own environment."""

import json
import sys
import time

import cleanlab
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

given, start = np.load(sys.argv[1]), time.perf_counter()
features, labels = scale(given["features"]), given["labels"]
features /= np.sqrt(features.shape[1] / 10)  # Which sets a fitting strength for the penalty.
held_out = cross_val_predict(LogisticRegression(), features, labels, method="predict_proba")
quality = cleanlab.rank.get_label_quality_scores(labels, held_out)
print(json.dumps([cleanlab.__version__, time.perf_counter() - start, quality.tolist()]))
