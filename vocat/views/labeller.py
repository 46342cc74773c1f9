"""The labeller."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vocat.data.dataset import folded
from vocat.data.images import read_image
from vocat.data.label_sheet import LabelSheet
from vocat.evaluation.intervals import Bootstrap, Interval, interval
from vocat.features.learned import PatchTokens
from vocat.recipes.asking import next_batch
from vocat.recipes.feature_cache import vectors_of
from vocat.recipes.novelty import summaries
from vocat.recipes.training import problems_with
from vocat.runtime.errors import InputError, check_whole
from vocat.runtime.parallel import chunks
from vocat.views import pictures
from vocat.views.widget import Explorer, thumbnail
lazy from vocat.views.scripted import LabellerView

_FEWEST_CHECKS = 10


class Labeller(Explorer):
    """Label a folder of photographs, starting from none, with one label each.

    After each batch it learns, and asks about the pictures that it is least sure of. Every label
    goes at once to ``labels.csv`` in the folder, which ``vocat train`` reads.

    Parameters
    ----------
    classes : Labels to offer from the start. More can be typed.
    encoder : A transformer of photographs. The default is that of ``vocat train``, which then finds
        the features in the cache.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        classes: Sequence[str] = (),
        *,
        batch_size: int = 12,
        encoder: Any = None,
    ) -> None:
        check_whole("batch_size", batch_size, 1, 60)
        self.sheet, self.batch_size = LabelSheet(Path(folder).expanduser().absolute()), batch_size
        paths = list(self.sheet.photos.values())
        problems = problems_with(paths)
        self.names = [name for name, problem in zip(self.sheet.photos, problems) if not problem]
        if not self.names:
            raise InputError(f"None of the photographs can be read. The first: {problems[0]}")
        n_left_out = len(paths) - len(self.names)
        self.caption = f"{n_left_out} files cannot be read, and are left out." if n_left_out else ""
        paths = [self.sheet.photos[name] for name in self.names]
        encoder = (PatchTokens() if encoder is None else encoder).fit(paths)
        self.short = np.vstack(
            [
                summaries(encoder, vectors_of(encoder, paths[rows]))
                for rows in chunks(len(paths), 1024)
            ]
        )
        self.classes = [classes] if isinstance(classes, str) else list(map(str, classes))
        self.skipped: set[str] = set()
        self._history: list[tuple[str, str, Any]] = []
        self._view: Any = None
        self.learn()

    @property
    def batch(self) -> list[str]:
        """The names of the photographs on show."""
        return [self.names[row] for row in self._batch.rows]

    @property
    def accuracy(self) -> Interval | None:
        """On the pictures that were drawn at random, each guessed without its own label.

        Those that were chosen for being hard would make the model look worse than it is.
        """
        return self._accuracy

    def label(self, name: str, label: str) -> None:
        """Give a photograph of the batch its label. An empty one skips it."""
        if name not in self.names:
            raise InputError(f"{name!r} is not one of the photographs. See .batch for their names.")
        typed = " ".join(label.split())
        if set(typed) & set(",;|"):
            raise InputError("A label cannot hold , ; or |. In a table, those part several labels.")
        label = next((known for known in self.classes if folded(known) == folded(typed)), typed)
        self._history.append((name, self.sheet.labels.get(name, ""), self._batch))
        self.skipped.discard(name) if label else self.skipped.add(name)
        self._assign(name, label)
        if all(own in self.sheet.labels or own in self.skipped for own in self.batch):
            self.learn()

    def undo(self) -> None:
        if self._history:
            name, label, self._batch = self._history.pop()
            self.skipped.discard(name)
            self._assign(name, label)

    def learn(self) -> None:
        """Fit the labels so far, and choose the next batch."""
        given = self.sheet.labels
        labels = {row: given[name] for row, name in enumerate(self.names) if name in given}
        waiting = [name not in given and name not in self.skipped for name in self.names]
        self._batch = next_batch(self.short, labels, np.flatnonzero(waiting), self.batch_size)
        guesses, self._accuracy = self._batch.guesses, None
        right = [guesses[r] == labels[r] for r in labels if self.names[r] in self.sheet.checks]
        if len(right) >= _FEWEST_CHECKS:
            # As the recall of one class that every picture has.
            found = Bootstrap.of(np.ones((len(right), 1))).confusion(np.c_[right], 0.5)
            self._accuracy = interval(found.recall[:, 0], (0, 1))
        self._show()

    def figure(self) -> Any:
        names = (self.batch or self.names)[:12]
        images = [read_image(self.sheet.photos[name], 200) for name in names]
        return pictures.gallery(images, [name[-18:] for name in names], columns=6)[0].figure

    def _assign(self, name: str, label: str) -> None:
        problem = ""
        try:
            self.sheet.assign(name, label, check=self.names.index(name) in self._batch.checks)
        except PermissionError as error:
            if self.sheet.labels.get(name, "") != label:
                raise
            problem = f"{error} Your labels are safe, and will be written with the next one."
        self._show(problem)

    def _show(self, problem: str = "") -> None:
        labels = self.sheet.labels
        self.classes = list(dict.fromkeys([*self.classes, *labels.values()]))
        if self._view is None:
            return
        if list(self._view.pictures) != self.batch:
            photos = self.sheet.photos
            self._view.pictures = {name: thumbnail(photos[name], 260) for name in self.batch}
        estimate = f"Of random pictures, it gets {self.accuracy}% right." if self.accuracy else ""
        self._view.state = {
            "classes": self.classes,
            "cards": [
                {"name": name, "label": labels.get(name, ""), "skipped": name in self.skipped}
                | {"guess": self._batch.guesses[row]}
                for name, row in zip(self.batch, self._batch.rows)
            ],
            "status": f"{len(labels):,} of {len(self.names):,} are labelled. {estimate}",
            "problem": problem,
            "step": self._view.state.get("step", 0) + 1,
        }

    def _receive(self, _: Any, message: dict[str, str], __: Any) -> None:
        try:
            self.undo() if "undo" in message else self.label(message["name"], message["label"])
        except (InputError, OSError) as error:
            self._show(str(error))

    def _build(self, widgets: Any) -> list[Any]:
        self._view = LabellerView()
        self._view.on_msg(self._receive)
        self._show()
        return [self._view]
