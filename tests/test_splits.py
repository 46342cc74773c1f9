from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vocat.data.splits import deal, deal_steadily, folds
from vocat.lessons import datasets


@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 15)), min_size=1, max_size=80),
    st.integers(0, 9),
)
def test_groups_stay_whole_and_the_first_part_sees_every_class(images, seed):
    classes, groups = np.array(images).T
    labels = np.eye(5, dtype=bool)[classes]
    parts = deal(labels, [6, 1.5, 2.5], groups, seed)
    assert all(len(set(parts[groups == group])) == 1 for group in groups)
    assert set(classes[parts == 0]) == set(classes)


@given(st.integers(0, 99))
def test_parts_have_the_asked_sizes_and_class_shares(seed):
    classes = np.random.default_rng(seed).choice(4, 600, p=[0.7, 0.2, 0.07, 0.03])
    parts = deal(np.eye(4, dtype=bool)[classes], [450, 150], seed=seed)
    assert np.bincount(parts).tolist() == [450, 150]
    assert abs(np.bincount(classes[parts == 1]) - np.bincount(classes) / 4).max() <= 2


@given(st.integers(0, 99), st.integers(1, 599))
def test_one_more_near_copy_moves_few_pictures(seed, doubtful):
    rng, alone = np.random.default_rng(seed), np.arange(600)
    labels, groups = np.eye(4, dtype=bool)[alone % 4], alone.copy()
    groups[rng.choice(600, 10)] = rng.choice(600, 10)
    joined = np.where(groups == groups[doubtful], groups[0], groups)
    before, after = (
        deal_steadily(labels, [6, 1.5, 2.5], alone, own, seed, cover=True)
        for own in (groups, joined)
    )
    assert (before != after).sum() <= 8
    assert np.bincount(before).tolist() == np.bincount(after).tolist() == [360, 90, 150]
    assert all(len(set(after[joined == group])) == 1 for group in joined)


@given(st.integers(0, 99))
def test_bursts_of_near_copies_are_still_dealt_in_proportion(seed):
    alone = np.arange(400)
    labels = np.eye(2, dtype=bool)[alone // 200]
    parts = deal_steadily(labels, [3, 1], alone, alone // 10, seed, cover=True)
    assert labels[parts == 1].sum(axis=0).tolist() == [50, 50]


@given(st.integers(0, 99))
def test_following_a_near_copy_never_takes_a_class_out_of_training(seed):
    alone = np.arange(100)
    labels = np.eye(2, dtype=bool)[(alone == 99).astype(int)]
    parts = deal_steadily(labels, [1, 1], alone, alone % 99, seed, cover=True)
    assert parts[0] == parts[99] == 0


def test_folds_hold_out_each_image_once_and_follow_the_seed(demo):
    held = [[part for _, part in folds(demo.train.labels, seed=seed)] for seed in (0, 0, 1)]
    assert sorted(np.concatenate(held[0])) == list(range(len(demo.train)))
    assert held[0][0].tolist() == held[1][0].tolist() != held[2][0].tolist()


def test_monte_carlo_draws_are_balanced_and_share_no_group(scenes):
    pool = scenes.everything
    pool.groups[:] = np.arange(len(pool)) // 3
    draw = datasets.draw(pool, 10, run=1)
    assert (pool.labels[draw.train].sum(axis=0) == 10).all()
    groups = [set(pool.groups[rows]) for rows in draw]
    assert len(set.union(*groups)) == sum(map(len, groups))


@pytest.mark.parametrize(
    ("max_images", "sizes"),
    [(95, [15, 30, 50]), (76, [15, 30, 31]), (60, [15, 22, 22]), (5, [12] * 3)],
)
def test_a_large_pool_of_scenes_loses_images_from_its_largest_classes(
    scenes, monkeypatch, max_images, sizes
):
    pool = scenes.everything
    rows = [np.flatnonzero(column)[:n] for column, n in zip(pool.labels.T, (15, 30, 50))]
    few = pool.take(np.concatenate(rows))
    data = replace(
        scenes, train=few.take(range(70)), val=few.take([]), test=few.take(range(70, 95))
    )
    monkeypatch.setattr(datasets, "open_dataset", lambda *_: data)
    kept = datasets.open_scenes("demo", max_images=max_images)
    assert kept.everything.labels.sum(axis=0).tolist() == sizes
    assert set(kept.test.ids) <= set(data.test.ids)
    assert any(f"{95 - sum(sizes)} images" in note for note in kept.notes) == (max_images < 95)
