"""The SVM playground."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.svm import SVC

from vocat.runtime.errors import check_choice, check_positive
from vocat.views import diagrams
from vocat.views.theme import PAGE, panels
from vocat.views.widget import Explorer, address, captioned, footnote, rendered

N_TRAINING, N_NEW = 100, 2000
_COSTS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]
_GAMMAS = [0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300]
# The polynomial kernel is (x . x' / 2 + 1) ** 3, so gamma belongs to the RBF kernel alone.
KERNELS: dict[str, Callable[[float], dict[str, Any]]] = {
    "linear": lambda gamma: {"kernel": "linear"},
    "polynomial": lambda gamma: {"kernel": "poly", "degree": 3, "gamma": 0.5, "coef0": 1},
    "RBF": lambda gamma: {"kernel": "rbf", "gamma": gamma},
}


def _quarters(n_points: int, seed: int) -> tuple[Any, Any]:
    corners = [(1, 1), (1, -1), (-1, -1), (-1, 1)]
    points, corner = make_blobs(n_points, centers=corners, cluster_std=0.55, random_state=seed)
    return points, corner % 2


TOY_SETS: dict[str, Callable[[int, int], tuple[Any, Any]]] = {
    "clouds": lambda n, seed: make_blobs(n, centers=[(0, 0), (2.4, 2)], random_state=seed),
    "moons": lambda n, seed: make_moons(n, noise=0.25, random_state=seed),
    "rings": lambda n, seed: make_circles(n, noise=0.16, factor=0.45, random_state=seed),
    "quarters": _quarters,
}


class SVMPlayground(Explorer):
    """Choose a kernel, C and gamma, and watch an SVM's boundary on toy points in two dimensions.

    Each machine is also scored on new points from the same source, which shows when it overfits.
    """

    caption = "synthetic points"

    def __init__(self, *, random_state: int = 0) -> None:
        self.random_state = random_state

    def points(self, toy_set: str = "moons") -> tuple[Any, Any, Any, Any]:
        """The training points and their sides, then the new points and theirs."""
        check_choice("toy set", toy_set, TOY_SETS)
        points, sides = TOY_SETS[toy_set](N_TRAINING + N_NEW, self.random_state)
        # One scale for every set, so that a value of gamma means the same in each.
        points = (points - points[:N_TRAINING].mean(axis=0)) / points[:N_TRAINING].std(axis=0)
        return points[:N_TRAINING], sides[:N_TRAINING], points[N_TRAINING:], sides[N_TRAINING:]

    def draw(
        self, ax: Axes, toy_set: str = "moons", kernel: str = "RBF", C: float = 1, gamma: float = 1
    ) -> list[str]:
        """Fit one machine and draw it. Returns what there is to say of it."""
        check_choice("kernel", kernel, KERNELS)
        check_positive("C", C)
        check_positive("gamma", gamma)
        points, sides, new_points, new_sides = self.points(toy_set)
        svm = SVC(C=C, **KERNELS[kernel](gamma)).fit(points, sides)
        width = f", gamma = {gamma:g}" if kernel == "RBF" else ""
        diagrams.margin(svm, points, sides, f"{kernel}, C = {C:g}{width}", ax=ax)
        return [
            f"{len(svm.support_)} support vectors",
            f"{100 * svm.score(points, sides):.0f}% of training points right",
            f"{100 * svm.score(new_points, new_sides):.0f}% of new points right",
        ]

    def figure(self) -> Any:
        axes = panels(1, 3, size=(PAGE, 2.9))
        examples: list[dict[str, Any]] = [{"kernel": "linear"}, {}, {"gamma": 100}]
        for ax, settings in zip(axes, examples):
            ax.set(xlabel="\n".join(self.draw(ax, **settings)), ylabel="")
        return axes[0].figure

    def _build(self, widgets: Any) -> list[Any]:
        def menu(name: str, options: Any, value: str) -> Any:
            return widgets.Dropdown(
                options=list(options), value=value, description=name, layout={"width": "auto"}
            )

        def slider(name: str, options: list[float]) -> Any:
            return widgets.SelectionSlider(
                options=options, value=1, description=name, continuous_update=False
            )

        menus = self._row(
            widgets,
            self._show,
            toy_set=menu("points", TOY_SETS, "moons"),
            kernel=menu("kernel", KERNELS, "RBF"),
        )
        sliders = self._row(
            widgets, self._show, C=slider("C", _COSTS), gamma=slider("gamma", _GAMMAS)
        )
        key = footnote(
            "The solid line is the boundary, the dashed lines are the edges of the margin, "
            "and the ringed points are the support vectors."
        )
        self.view = widgets.HTML()
        self._show()
        return [menus, sliders, self.view, widgets.HTML(key)]

    def _show(self) -> None:
        settings = {name: control.value for name, control in self.controls.items()}
        self.controls["gamma"].disabled = settings["kernel"] != "RBF"
        ax = panels(size=(4.6, 3.6))
        status = "; ".join(self.draw(ax, **settings))
        self.view.value = captioned(address(rendered(ax, dpi=150), "png"), status, 400)
