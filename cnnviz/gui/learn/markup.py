"""A lesson's Markdown as Qt's rich text. HTML in it stays text, and nothing is fetched."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from PIL.ImageQt import ImageQt
from PySide6.QtCore import QMargins, QRectF, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from cnnviz.course.lessons.errors import WordsError, caused_by
from cnnviz.course.lessons.glossary import term_of, term_pattern
from cnnviz.course.lessons.lesson import Lesson
from cnnviz.files.pictures import open_picture
from cnnviz.gui.keys import with_native_keys
from cnnviz.paint.formulas import formula_svg
from cnnviz.paint.theme import Theme

SCHEMES = ("go", "point", "do", "lesson")
WIDEST, TALLEST_FORMULA = 330, 400
LONGEST_FORMULA = 1000
EDGE = QMargins(1, 0, 1, 1)


class Markup(NamedTuple):
    html: str
    images: dict[str, QImage]
    # Each link's scheme and what follows it.
    links: list[tuple[str, str]]
    formulas: Sequence[str] = ()


def split_link(address: str) -> tuple[str, str]:
    scheme, _, rest = unquote(address).partition(":")
    return scheme, rest


def markup(text: str, lesson: Lesson | None, theme: Theme, ratio: float = 1.0) -> Markup:
    """`ratio` is the screen's pixels to a point. It may be called on any thread."""
    writer = _Writer(lesson, theme, ratio)
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    parser.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False)
    rules: Any = parser.renderer.rules  # type: ignore[attr-defined]
    for name in ("text", "image", "link_open", "link_close", "math_inline", "math_block"):
        rules[name] = getattr(writer, name)
    rules["table_open"] = lambda *_: '<table cellspacing="0" cellpadding="3">'
    return Markup(parser.render(text).strip(), writer.images, writer.links, writer.formulas)


def unknown_commands(formulas: Iterable[str]) -> list[str]:
    """The typesetter takes a command that it does not know for a name, and prints it."""
    from ziamath.zmath import tex2mml  # type: ignore[attr-defined]

    names = re.findall(r"<mi[^>]*>(\\[a-zA-Z]+)</mi>", "".join(map(tex2mml, formulas)))
    return sorted(set(names) - {r"\V", r"\W", r"\G"})


class _Writer:
    """Markdown's rules for text, links, pictures and formulas. It collects what they need."""

    def __init__(self, lesson: Lesson | None, theme: Theme, ratio: float) -> None:
        self.lesson, self.theme, self.ratio = lesson, theme, ratio
        self.images: dict[str, QImage] = {}
        self.links: list[tuple[str, str]] = []
        self.formulas: list[str] = []
        self._explained: set[str] = set()
        # What will close the link that is open.
        self._closing = ""

    def text(self, tokens: Sequence[Token], place: int, *_: Any) -> str:
        text = html.escape(with_native_keys(tokens[place].content))
        is_in_link = bool(self._closing)
        if self.lesson and not is_in_link:
            text = term_pattern().sub(self._link_to_term, text)
        # A size such as 3 × 3 stays on one line.
        return re.sub(r"(?<=\d) × (?=\d)", "\u00a0×\u00a0", text)

    def _link_to_term(self, found: re.Match[str]) -> str:
        """Each term is explained where it first stands."""
        name = term_of(found).name
        if name in self._explained:
            return found[0]
        self._explained.add(name)
        return f'<a class="term" href="term:{quote(name)}">{found[0]}</a>'

    def link_open(self, tokens: Sequence[Token], place: int, *_: Any) -> str:
        address = str(tokens[place].attrGet("href"))
        if split_link(address)[0] not in SCHEMES:
            # A web address is shown, and left for the reader to visit.
            is_bare = tokens[place].markup == "autolink"
            self._closing = " " if is_bare else f" ({html.escape(unquote(address))})"
            return ""
        self.links.append(split_link(address))
        self._closing = "</a>"
        return f'<a class="link" href="{html.escape(address)}">'

    def link_close(self, *_: Any) -> str:
        closing, self._closing = self._closing, ""
        return closing

    def image(self, tokens: Sequence[Token], place: int, *_: Any) -> str:
        name = unquote(str(tokens[place].attrGet("src")))
        if self.lesson is None:
            return ""
        with caused_by(name):
            picture = open_picture(self.lesson.file(name)).convert("RGBA")
        width = min(picture.width, WIDEST)
        picture.thumbnail((round(WIDEST * self.ratio), 2000))
        return self._image_tag(ImageQt(picture).copy(), width)

    def math_inline(self, tokens: Sequence[Token], place: int, *_: Any) -> str:
        latex = tokens[place].content
        # A picture of one letter cannot be made to sit on the line.
        return f"<i>{latex}</i>" if latex.isalpha() else self._formula(latex, inline=True)

    def math_block(self, tokens: Sequence[Token], place: int, *_: Any) -> str:
        picture = self._formula(tokens[place].content, inline=False)
        return f'<p class="formula" align="center">{picture}</p>'

    def _formula(self, latex: str, inline: bool) -> str:
        latex = latex.strip()
        words = latex.partition("\n")[0]
        if len(latex) > LONGEST_FORMULA:
            raise WordsError(words, f"a formula can have {LONGEST_FORMULA:,} letters at most.")
        try:
            renderer = QSvgRenderer(formula_svg(latex, self.theme, 18 if inline else 20, inline))
        except Exception as error:  # The typesetter has no error of its own.
            raise WordsError(words, f"this formula cannot be typeset: {words[:60]}") from error
        self.formulas.append(latex)
        size = renderer.viewBoxF().size()
        shrink = min(1, WIDEST / max(1, size.width()), TALLEST_FORMULA / max(1, size.height()))
        size *= self.ratio * shrink
        image = QImage(size.toSize().grownBy(EDGE), QImage.Format.Format_ARGB32_Premultiplied)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            renderer.render(painter, QRectF(1, 0, size.width(), size.height()))
        return self._image_tag(image, image.width() / self.ratio)

    def _image_tag(self, image: QImage, width: float) -> str:
        name = f"image-{len(self.images)}"
        self.images[name] = image
        size = f'width="{width:.0f}" height="{width * image.height() / image.width():.0f}"'
        return f'<img src="{name}" {size} style="vertical-align: middle">'
