"""OpenCV-contrib's Harris-Laplace, run in its own environment because it shares the name cv2."""

import json
import sys
import time

import cv2
import numpy as np
from quality import mean_repeatability

cv2.setNumThreads(1)
detector, sift = cv2.xfeatures2d.HarrisLaplaceFeatureDetector_create(), cv2.SIFT_create()


def as_bytes(grey):
    return np.rint(255 * grey).clip(0, 255).astype(np.uint8)


def detect(grey):
    # Its keypoint size is the diameter of a circle of three sigmas.
    return np.array([(*k.pt, k.size / 6) for k in detector.detect(as_bytes(grey))]).reshape(-1, 3)


images = list(np.load(sys.argv[1]).values())
start = time.perf_counter()
for image in map(as_bytes, images):
    found = [cv2.KeyPoint(*k.pt, k.size / 3, 0) for k in detector.detect(image)]
    sift.compute(image, found)
seconds = (time.perf_counter() - start) / len(images)
points = float(np.mean([len(detect(image)) for image in images]))
print(json.dumps([cv2.__version__, seconds, points, mean_repeatability(detect, images)]))
