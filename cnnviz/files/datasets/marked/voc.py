"""Pascal VOC: an XML file for each picture, with corners in pixels."""

from xml.etree import ElementTree

from cnnviz.core.arrays import Progress
from cnnviz.errors import UserError
from cnnviz.files.datasets.listing import Files, Parts, shown
from cnnviz.files.datasets.marked.annotations import Annotations
from cnnviz.files.datasets.marked.paths import PictureIndex, with_ending
from cnnviz.files.datasets.marked.reading import bytes_in

CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: Files, pictures: PictureIndex, progress: Progress) -> Annotations:
    found = Annotations("Pascal VOC")
    for path in with_ending(files.paths, ".xml"):
        progress(0)
        root = _parsed(files, path)
        if root is None:
            found.faults["XML files that cannot be read"].append(shown(path))
        if root is None or root.tag.rpartition("}")[2].lower() != "annotation":
            continue
        # Pictures are renamed with their files more often than the name inside is changed.
        named = (root.findtext("{*}filename") or "").strip()
        picture = pictures.find(path[-1], path) or pictures.find(named, path)
        if picture is None:
            found.orphans.append(shown(path))
            continue
        if picture in found.boxes:
            found.faults["second annotations of a picture"].append(shown(path))
            continue
        found.boxes[picture] = []
        found.add_size(
            picture, *(root.findtext(f"{{*}}size/{{*}}{s}") for s in ("width", "height"))
        )
        for number, thing in enumerate(root.iterfind("{*}object"), 1):
            corners = (thing.findtext(f"{{*}}bndbox/{{*}}{name}") for name in CORNERS)
            name = thing.findtext("{*}name") or ""
            found.add(picture, name, corners, f"{shown(path)}, object {number}")
    return found


def _parsed(files: Files, path: Parts) -> ElementTree.Element | None:
    """No annotation needs entities, with which a small file can be made to fill the memory."""
    try:
        content = bytes_in(files, path).lstrip()
        return None if b"<!ENTITY" in content.replace(b"\0", b"") else ElementTree.XML(content)
    except (ElementTree.ParseError, UserError, ValueError, LookupError):
        return None
