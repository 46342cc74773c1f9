"""The topic explorer."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocat.data.images import Photo, Pixels
from vocat.features.bag import BagOfWords
from vocat.models.base import dense, normalised
from vocat.runtime.errors import InputError
from vocat.views import pictures
from vocat.views.theme import PALETTE
from vocat.views.widget import Explorer, address, captioned, jpeg, thumbnail

_PAINTED_TOPICS = 6


class TopicExplorer(Explorer):
    """See a topic's patches, labels and photographs, and a photograph's topics.

    ``model`` is any of vocat's fitted topic models on ``bag``'s counts. A model with no label
    distribution of its own takes it from ``labels``, a row of booleans for each photograph.
    ``counts`` saves counting the photographs' words again, and ``theta`` inferring their topics.
    """

    def __init__(
        self,
        model: Any,
        bag: BagOfWords,
        photos: Sequence[Photo],
        *,
        classes: Sequence[str] | None = None,
        labels: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        theta: ArrayLike | None = None,
        caption: str = "",
    ) -> None:
        if model.components_.shape[1] != bag.n_words or bag.n_outputs != bag.n_words:
            raise InputError("The model must be fitted on this bag's counts, with no pyramid.")
        self.model, self.bag, self.photos, self.caption = model, bag, list(photos), caption
        self.counts = dense(bag.transform(self.photos) if counts is None else counts)
        self.theta = normalised(
            np.asarray(model.transform(self.counts) if theta is None else theta, float)
        )
        if hasattr(model, "label_topics_"):
            self.label_topics = model.label_topics_[:, : len(model.classes_)]
        elif labels is not None:
            self.label_topics = normalised(self.theta.T @ (np.asarray(labels) == 1) + 1e-9)
        else:
            raise InputError("This model does not tie labels to topics itself, so pass labels.")
        self.classes = list(
            map(str, range(self.label_topics.shape[1]) if classes is None else classes)
        )
        if len(self.classes) != self.label_topics.shape[1] or len(self.counts) != len(self.photos):
            raise InputError(
                "The classes, counts and photographs must match the model and each other."
            )
        self.usual = self.theta.mean(axis=0) @ self.label_topics + 1e-12
        self._tokens = lru_cache(10)(self._read_tokens)

    def patches(self, topic: int) -> Pixels:
        """The patches most surely from this topic, in the photographs where it is strongest."""
        tiles = []
        for photo in np.argsort(-self.theta[:, topic])[:8]:
            image, points, shares = self._tokens(int(photo))
            surest = np.argsort(-shares[:, topic])[:9:3]  # Not neighbours, which would look alike.
            tiles += [pictures.patch(image, point) for point in points[surest]]
        return pictures.mosaic(tiles, 12, 2)

    def favoured_labels(self, topic: int) -> str:
        lifts = self.label_topics[topic] / self.usual
        best = np.argsort(-self.label_topics[topic] * np.log(lifts + 1e-12))[:3]
        return ", ".join(
            f"{self.classes[c]} {100 * self.label_topics[topic, c]:.0f}% ({lifts[c]:.1f}× usual)"
            for c in best
        )

    def painting(self, photo: int) -> tuple[Pixels, NDArray[np.intp]]:
        """The photograph tinted by its main topics, and those topics."""
        image, points, shares = self._tokens(photo)
        main = np.argsort(-self.theta[photo])[:_PAINTED_TOPICS]
        values = np.column_stack(
            [shares[:, main], np.delete(shares, main, axis=1).max(axis=1, initial=0) / 2]
        )
        return pictures.painted(image, pictures.spread(points, values, image.shape)), main

    def raising(self, photo: int, label: int) -> Pixels:
        """The photograph lit where its words make a label likelier than usual."""
        image, points, shares = self._tokens(photo)
        excess = shares @ self.label_topics[:, label] - self.usual[label]
        return pictures.lit(image, pictures.spread(points, excess, image.shape)[..., 0])

    def figure(self) -> Any:
        topic, photo, label = self._opening()
        rows = np.argsort(-self.theta[:, topic])[:3]
        images = [self.bag.read(self.photos[row]) for row in rows]
        views = [
            self.painting(photo)[0],
            self.raising(photo, label),
            np.vstack(np.hsplit(self.patches(topic), 2)),
        ]
        headings = [
            f"strongest in topic {topic}: {100 * self.theta[row, topic]:.0f}%" for row in rows
        ]
        headings += [
            "the first, painted by topic",
            f"evidence for {self.classes[label]}",
            f"patches of topic {topic}",
        ]
        return pictures.gallery([*images, *views], headings, columns=3)[0].figure

    def _opening(self) -> tuple[int, int, int]:
        """The topic that says most about a label, its strongest photograph, and that label."""
        telling = self.label_topics * np.log(self.label_topics / self.usual + 1e-12)
        topic, label = np.unravel_index(telling.argmax(), telling.shape)
        return int(topic), int(self.theta[:, topic].argmax()), int(label)

    def _read_tokens(self, photo: int) -> tuple[Pixels, Any, Any]:
        """The image, its words' points, and each of those words' p(topic | word, image)."""
        points, words = self.bag.words(self.photos[photo])
        by_word = normalised(self.model.components_.T * self.theta[photo]).astype(np.float32)
        return self.bag.read(self.photos[photo]), points, by_word[words]

    def _build(self, widgets: Any) -> list[Any]:
        topic, photo, label = self._opening()
        lazy = {"continuous_update": False, "layout": {"width": "420px"}}
        topics = self._row(
            widgets,
            self._show_topic,
            topic=widgets.IntSlider(
                topic, max=self.theta.shape[1] - 1, description="topic", **lazy
            ),
        )
        photos = self._row(
            widgets,
            self._show_photo,
            photo=widgets.IntSlider(photo, max=len(self.photos) - 1, description="picture", **lazy),
            label=widgets.Dropdown(
                options=[(name, n) for n, name in enumerate(self.classes)],
                value=label,
                description="label",
            ),
        )
        self.topic_view, self.photo_view = widgets.HTML(), widgets.HTML()
        self._show_topic()
        self._show_photo()
        return [topics, self.topic_view, photos, self.photo_view]

    def _show_topic(self) -> None:
        topic = self.controls["topic"].value
        owner = getattr(self.model, "topic_classes_", np.full(topic + 1, -1))[topic]
        owned = f", owned by {self.classes[owner]}" if owner >= 0 else ""
        sheet = self.patches(topic)
        strongest = (
            captioned(
                thumbnail(self.photos[row], 160),
                f"picture {row}: {100 * self.theta[row, topic]:.0f}%",
                90,
            )
            for row in np.argsort(-self.theta[:, topic])[:6]
        )
        caption = f"topic {topic}{owned}: {self.favoured_labels(topic)}"
        self.topic_view.value = (
            f"{captioned(address(jpeg(sheet)), caption, len(sheet))}"
            f'<div style="display:flex;align-items:start">{"".join(strongest)}</div>'
        )

    def _show_photo(self) -> None:
        photo, label = self.controls["photo"].value, self.controls["label"].value
        painting, main = self.painting(photo)
        chance = self.theta[photo] @ self.label_topics[:, label]
        views = {
            f"picture {photo}": self._tokens(photo)[0],
            "painted by topic": painting,
            f"evidence for {self.classes[label]}, which gets {100 * chance:.1f}%": self.raising(
                photo, label
            ),
        }
        key = "&ensp; ".join(
            f'<span style="white-space:nowrap"><b style="color:{colour}">■</b> '
            f"topic {topic} ({100 * self.theta[photo, topic]:.0f}%)</span>"
            for topic, colour in zip(main, PALETTE)
        )
        shown = "".join(
            captioned(address(jpeg(image)), caption, 180) for caption, image in views.items()
        )
        self.photo_view.value = (
            f'<div style="display:flex;align-items:start">{shown}</div><small>{key}</small>'
        )
