"""Explore's kinds of work, as My work lists them."""

from cnnviz.gui.work import WorkItem, WorkKind
from cnnviz.workbench.explore import stored
from cnnviz.workbench.explore.outlines import PieceKind, outlines


class ExploreWork(WorkKind):
    """All are stored alike, and differ in what the user made."""

    kind: PieceKind

    def items(self) -> list[WorkItem]:
        return [
            WorkItem(
                each.key, each.name, each.about, each.changed, each.size, each.problem, each.strokes
            )
            for each in outlines(self.kind)
        ]

    def open(self, item: WorkItem) -> None:
        self.window.show_own_view("explore")
        self.window.documents.open_piece(item.key, item.name)

    def rename(self, item: WorkItem, name: str) -> None:
        stored.rename(item.key, name)

    def remove(self, item: WorkItem) -> None:
        stored.remove(item.key)


class DrawingWork(ExploreWork):
    title, kind = "Drawing", "drawing"


class TextWork(ExploreWork):
    title, kind = "Text", "text"


class RecordingWork(ExploreWork):
    title, kind = "Recording", "recording"


class EditedNetworkWork(ExploreWork):
    title, kind = "Edited network", "edits"


class SandboxWork(ExploreWork):
    title, kind = "Sandbox", "sandbox"


KINDS = [DrawingWork, TextWork, RecordingWork, EditedNetworkWork, SandboxWork]
