"""The menu of ready pictures, sounds or texts that suit the network."""

from functools import partial

from PIL.ImageQt import ImageQt
from PySide6.QtGui import QIcon, QPixmap
from PySide6.QtWidgets import QMenu

from cnnviz.files.samples import Sample, misread_samples, samples_for
from cnnviz.gui.session import Session
from cnnviz.gui.widgets import add_item, literal
from cnnviz.workbench.explore import commands


def fill_samples(session: Session, menu: QMenu) -> None:
    setup = session.bench.setup
    groups: dict[str, QMenu] = {}
    samples = samples_for(setup.network)
    if len({sample.group for sample in samples}) == 1:
        groups[samples[0].group] = menu
    for sample in samples:
        if sample.group not in groups:
            groups[sample.group] = menu.addMenu(literal(sample.group))
        _add_sample(session, groups[sample.group], sample)
    if "MNIST test digits" in groups and not setup.is_heavy:
        misread = menu.addMenu("Misread by this network")
        misread.aboutToShow.connect(partial(_fill_misread, session, misread))


def _fill_misread(session: Session, menu: QMenu) -> None:
    if menu.isEmpty():
        for sample in misread_samples(session.bench.setup.live_network, most=8):
            _add_sample(session, menu, sample)
    if menu.isEmpty():
        add_item(menu, "It reads all the hard ones correctly", lambda: None, enabled=False)


def _add_sample(session: Session, menu: QMenu, sample: Sample) -> None:
    add_item(menu, sample.title, partial(commands.open_sample, session.bench, sample))
    if sample.image:
        thumbnail = sample.image.convert("RGB").resize((32, 32))
        menu.actions()[-1].setIcon(QIcon(QPixmap.fromImage(ImageQt(thumbnail).copy())))
