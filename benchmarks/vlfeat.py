"""VLFeat through ctypes, as a peer for the benchmarks and the tests (Debian: libvlfeat1)."""

import ctypes as c
from ctypes.util import find_library
from functools import cache

import numpy as np

POINTER, SIZE = c.c_void_p, c.c_uint64


class _Dsift(c.Structure):
    _fields_ = (
        ("sizes_and_geometry", c.c_int * 13),
        ("flat_window", c.c_int),
        ("window_size", c.c_double),
        ("n_frames", c.c_int),
        ("descriptor_size", c.c_int),
        ("frames", c.POINTER(c.c_double)),
        ("descriptors", c.POINTER(c.c_float)),
    )


class _Ellipse(c.Structure):
    _fields_ = (("values", c.c_float * 6),)


def available():
    return find_library("vl") is not None


@cache
def library():
    vl = c.CDLL(find_library("vl"))
    vl.vl_dsift_new_basic.restype = c.POINTER(_Dsift)
    vl.vl_covdet_new.restype = vl.vl_sift_new.restype = POINTER
    vl.vl_covdet_get_features.restype = c.POINTER(c.c_float)
    vl.vl_get_version_string.restype = c.c_char_p
    vl.vl_set_num_threads(SIZE(1))
    return vl


def version():
    return library().vl_get_version_string().decode()


def _data(array):
    return array.ctypes.data_as(POINTER)


def dense_sift(grey, step, bin_size):
    vl = library()
    state = vl.vl_dsift_new_basic(grey.shape[1], grey.shape[0], step, bin_size)
    state.contents.flat_window = 1
    vl.vl_dsift_process(state, _data(grey))
    n_frames = state.contents.n_frames
    points = np.ctypeslib.as_array(state.contents.frames, (n_frames, 4))[:, :2].copy()
    descriptors = np.ctypeslib.as_array(state.contents.descriptors, (n_frames, 128)).copy()
    vl.vl_dsift_delete(state)
    return points, descriptors


def smooth(grey, sigma):
    smoothed, (height, width) = np.empty_like(grey), map(SIZE, grey.shape)
    library().vl_imsmooth_f(
        _data(smoothed), width, _data(grey), width, height, width, *[c.c_double(sigma)] * 2
    )
    return smoothed


def harris_laplace(grey, threshold, describe=True):
    """Upright points and SIFT with ``vl_covdet``'s settings, without its slow doubled image."""
    vl = library()
    detector = POINTER(vl.vl_covdet_new(4))
    vl.vl_covdet_set_first_octave(detector, c.c_int64(0))
    vl.vl_covdet_set_peak_threshold(detector, c.c_double(threshold))
    vl.vl_covdet_put_image(detector, _data(grey), SIZE(grey.shape[1]), SIZE(grey.shape[0]))
    vl.vl_covdet_detect(detector)
    count = vl.vl_covdet_get_num_features(detector)
    frames = np.empty((0, 10), np.float32)
    if count:
        frames = np.ctypeslib.as_array(vl.vl_covdet_get_features(detector), (count, 10)).copy()
    descriptors = _describe(detector, frames) if describe else None
    vl.vl_covdet_delete(detector)
    return frames[:, :3], descriptors


def _describe(detector, frames):
    vl, radius, extent, side = library(), 15, 7.5, 31
    sift = POINTER(vl.vl_sift_new(16, 16, 1, 3, 0))
    patch, gradient = np.empty((side, side), np.float32), np.empty((side, side, 2), np.float32)
    descriptors = np.empty((len(frames), 128), np.float32)
    patch_arguments = _data(patch), SIZE(radius), c.c_double(extent), c.c_double(1)
    gradient_arguments = (
        _data(gradient), POINTER(gradient.ctypes.data + 4), SIZE(2), SIZE(2 * side),
        _data(patch), SIZE(side), SIZE(side), SIZE(side),
    )  # fmt: skip
    place = side, side, *map(c.c_double, (radius, radius, radius / extent, 0))
    for frame, descriptor in zip(frames, descriptors):
        vl.vl_covdet_extract_patch_for_frame(
            detector, *patch_arguments, _Ellipse.from_buffer(frame)
        )
        vl.vl_imgradient_polar_f(*gradient_arguments)
        vl.vl_sift_calc_raw_descriptor(sift, gradient_arguments[0], _data(descriptor), *place)
    vl.vl_sift_delete(sift)
    return descriptors


def fisher(descriptors, priors, means, variances):
    """The improved Fisher vector: all mean gradients, then all variance gradients."""
    vector = np.empty(2 * means.size, np.float32)
    single_precision, improved = 1, 3
    library().vl_fisher_encode(
        _data(vector), single_precision, _data(means), SIZE(means.shape[1]), SIZE(len(means)),
        _data(variances), _data(priors), _data(descriptors), SIZE(len(descriptors)), improved,
    )  # fmt: skip
    return vector
