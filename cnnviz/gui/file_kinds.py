"""The kinds of file that the window opens, as filters for its dialogs."""

from cnnviz.files.inputs import TEXT_SUFFIXES
from cnnviz.files.networks import NETWORK_SUFFIXES, SCRIPT_SUFFIXES
from cnnviz.files.pictures import PICTURE_SUFFIXES
from cnnviz.files.sounds import SOUND_SUFFIXES
from cnnviz.files.state_dict import WEIGHT_SUFFIXES
from cnnviz.workbench.explore import moments

LESSON_SUFFIXES = (".md", ".lessons", ".handin")
DATA_SUFFIXES = (".zip", ".npz", ".csv", ".tsv", ".tar", ".tgz", ".gz")


def _kind(title: str, *suffixes: str) -> str:
    return f"{title} ({' '.join(f'*{suffix}' for suffix in suffixes)});;All files (*)"


PICTURES = _kind("Pictures", *PICTURE_SUFFIXES)
INPUTS = {
    "picture": PICTURES,
    "sound": _kind("Sounds", *SOUND_SUFFIXES),
    "text": _kind("Texts", *TEXT_SUFFIXES),
}
NETWORKS = _kind("Networks", *NETWORK_SUFFIXES, *WEIGHT_SUFFIXES, ".zip")
SCRIPTS = _kind("Scripts and notebooks", *SCRIPT_SUFFIXES)
WEIGHTS = _kind("Weights", *WEIGHT_SUFFIXES)
CLASS_LISTS = _kind("Lists", ".txt", ".json", ".csv", ".names")
ANYTHING = _kind(
    "Inputs, networks, moments, lessons and data",
    *(*PICTURE_SUFFIXES, *SOUND_SUFFIXES, *TEXT_SUFFIXES, *NETWORK_SUFFIXES, *WEIGHT_SUFFIXES),
    *(moments.SUFFIX, *LESSON_SUFFIXES, *DATA_SUFFIXES),
)
