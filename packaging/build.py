"""Build the download for this system into dist/, and try the app in it.

It runs as `uv run --group packaging packaging/build.py`.
"""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

from PIL import Image
from product import DIST, FILE_TYPES, ICON, ROOT, VERSION, WORK
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

HERE = Path(__file__).resolve().parent
SVG_ICON = ROOT / "assets" / "style" / "icon.svg"
FOLDER = WORK / "cnnviz"


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    DIST.mkdir(exist_ok=True)
    drawing = QImageReader(str(SVG_ICON))
    drawing.setScaledSize(QSize(1024, 1024))
    drawing.read().save(ICON)

    places = "--distpath", WORK, "--workpath", WORK / "pyinstaller"
    run(sys.executable, "-m", "PyInstaller", "--log-level", "WARN", *places, HERE / "cnnviz.spec")
    system, programs, wrap = {
        "linux": ("linux", FOLDER, archive),
        "win32": ("windows", FOLDER, installer),
        "darwin": ("macos", WORK / "cnnviz.app" / "Contents" / "MacOS", disk_image),
    }[sys.platform]
    run(sys.executable, ROOT / "tests" / "installed.py", programs)
    print(wrap(f"cnnviz-{VERSION}-{system}-{platform.machine().lower()}"))


def archive(name: str) -> Path:
    """For Linux: the folder, with a script that adds it to the user's desktop."""
    shutil.copy(HERE / "linux" / "install.sh", FOLDER)
    desktop = FOLDER / "_internal" / "desktop"
    desktop.mkdir()
    shutil.copy(SVG_ICON, desktop / "cnnviz.svg")
    types = {ending: f"application/x-cnnviz-{ending}" for ending in FILE_TYPES}
    entry = (HERE / "linux" / "cnnviz.desktop").read_text("utf-8")
    (desktop / "cnnviz.desktop").write_text(
        f"{entry}MimeType={';'.join(types.values())};\n", "utf-8"
    )
    listed = "".join(
        f'<mime-type type="{types[ending]}"><comment>{title}</comment>'
        f'<icon name="cnnviz"/><glob pattern="*.{ending}"/></mime-type>\n'
        for ending, title in FILE_TYPES.items()
    )
    standard = "http://www.freedesktop.org/standards/shared-mime-info"
    (desktop / "cnnviz.xml").write_text(
        f'<?xml version="1.0"?>\n<mime-info xmlns="{standard}">\n{listed}</mime-info>\n', "utf-8"
    )
    return Path(shutil.make_archive(str(DIST / name), "gztar", WORK, FOLDER.name))


def installer(name: str) -> Path:
    """For Windows: a setup program, made by NSIS."""
    makensis = shutil.which("makensis")
    if not makensis:
        raise SystemExit("Install NSIS, and put its makensis on the PATH.")
    Image.open(ICON).save(WORK / "icon.ico")
    lines = [f'!insertmacro ${{ACTION}} {ending} "{title}"' for ending, title in FILE_TYPES.items()]
    (WORK / "file-types.nsh").write_text("\n".join(lines), "utf-8")
    out = DIST / f"{name}-setup.exe"
    settings = f"-DVERSION={VERSION}", f"-DWORK={WORK}", f"-DOUT={out}"
    run(makensis, "-V2", *settings, HERE / "windows" / "installer.nsi")
    return out


def disk_image(name: str) -> Path:
    """For macOS: the app beside a link to Applications."""
    shown, out = WORK / "image", DIST / f"{name}.dmg"
    shown.mkdir()
    (WORK / "cnnviz.app").rename(shown / "cnnviz.app")
    (shown / "Applications").symlink_to("/Applications")
    run(
        "hdiutil",
        "create",
        "-ov",
        "-format",
        "ULFO",
        "-volname",
        "cnnviz",
        "-srcfolder",
        shown,
        out,
    )
    return out


def run(*command: str | Path) -> None:
    if status := subprocess.call(command):
        raise SystemExit(status)


if __name__ == "__main__":
    main()
