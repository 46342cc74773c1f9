"""Named data sets."""

from pathlib import Path

from vocat.data.archives import unpack
from vocat.data.fetching import fetch
from vocat.data.finding import find_files
from vocat.data.store import stored_folder
from vocat.runtime.errors import InputError
from vocat.runtime.files import scratch_beside

_VOC = "https://thor.robots.ox.ac.uk/pascal/VOC"
_SCENES = "https://people.csail.mit.edu/torralba/code/spatialenvelope"
DOWNLOADS: dict[str, dict[str, str | None]] = {
    "voc2007": {
        f"{_VOC}/voc2007/VOCtrainval_06-Nov-2007.tar": "c52e279531787c972589f7e41ab4ae64",
        f"{_VOC}/voc2007/VOCtest_06-Nov-2007.tar": "b6e924de25625d8de591ea690078ad9f",
    },
    "voc2008": {f"{_VOC}/voc2008/VOCtrainval_14-Jul-2008.tar": "2629fa636546599198acfcfbfcf1904a"},
    "voc2012": {f"{_VOC}/voc2012/VOCtrainval_11-May-2012.tar": "6cd6e144f989b92b3379bac3b3de84fd"},
    "scenes8": {f"{_SCENES}/spatial_envelope_256x256_static_8outdoorcategories.zip": None},
}
# Where no checksum is published: the numbers of images and classes.
CONTENTS = {"scenes8": (2688, 8)}


def download(name: str) -> Path:
    def build(folder: Path) -> None:
        for url, md5 in DOWNLOADS[name].items():
            advice = (
                "If you have the archive, or a folder unpacked from it, give its path instead of "
                f"the name: --dataset path/to/{url.rsplit('/', 1)[1]}"
            )
            with scratch_beside(folder) as scratch:
                unpack(fetch(name, url, md5 and f"md5:{md5}", scratch, advice), folder)
        if name in CONTENTS:
            images = find_files(folder)
            found = len(images), len({path.stem.split("_")[0] for path in images})
            if found != CONTENTS[name]:
                raise InputError(
                    f"{name} should hold {CONTENTS[name]} images and classes, not {found}."
                )

    return stored_folder(name, build)
