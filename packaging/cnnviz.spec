"""PyInstaller's recipe for the app's folder. build.py runs it."""

import os
import py_compile
import sys
from importlib.util import cache_from_source

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.datastruct import Tree
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_data_files

sys.path.insert(0, CONF["specpath"])
import contents
import heif
from product import ICON, ROOT, VERSION, WORK, mac_file_types

if sys.platform == "win32":
    os.environ["PATH"] = contents.path_without_other_programs()
sources = sorted(path.relative_to(ROOT) for path in (ROOT / "cnnviz").rglob("*.py"))
found = Analysis(
    [ROOT / "packaging" / "app.py"],
    pathex=[ROOT],
    # Commands and views are imported by name, and miniaudio imports cffi's backend from C.
    hiddenimports=[
        ".".join(path.with_suffix("").parts).removesuffix(".__init__") for path in sources
    ]
    + ["_cffi_backend"],
    excludes=contents.UNUSED_MODULES,
    datas=[
        file for name in ("latex2mathml", "ziafont", "ziamath") for file in collect_data_files(name)
    ],
    # The Code tab shows the source, and Numba's cache needs to know where it is.
    module_collection_mode={"cnnviz": "py"},
)
files = [entry for entry in found.binaries + found.datas if contents.is_wanted(*entry[:2])]
contents.write_notices(WORK / "notices", [source for _, source, _ in files + found.pure])
files = heif.without_encoder(files, WORK / "heif")
contents.check_binaries([name for name, _, kind in files if kind != "DATA"])
files += Tree(WORK / "notices", "notices")
for folder in ("assets", "lessons"):
    files += Tree(ROOT / folder, f"cnnviz/{folder}", excludes=["*.py", "__pycache__"])
for source in sources:  # Or each start would compile them again.
    name = cache_from_source(source)
    compiled = WORK / "bytecode" / name
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(ROOT / source, compiled, source, doraise=True, invalidation_mode=mode)
    files.append((name, str(compiled), "DATA"))

modules = PYZ(found.pure)
programs = [
    EXE(modules, found.scripts, name=name, console=console, icon=ICON, exclude_binaries=True)
    for name, console in (("cnnviz", True), ("cnnviz-window", False))
]
folder = COLLECT(*programs, files, name="cnnviz")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="cnnviz.app",
        icon=ICON,
        version=VERSION,
        bundle_identifier="cnnviz.app",
        info_plist={
            "CFBundleExecutable": "cnnviz-window",
            "CFBundleDocumentTypes": mac_file_types(),
            "LSApplicationCategoryType": "public.app-category.education",
            "NSMicrophoneUsageDescription": "cnnviz listens only while you record a word.",
        },
    )
