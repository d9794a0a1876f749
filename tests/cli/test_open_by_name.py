import subprocess
import sys

OPENING = """
from PySide6.QtCore import QTimer
from cnnviz.cli import main
from cnnviz.gui import start

def report():
    (window,) = start._windows
    if not any(job.title.startswith("Opening") for job in window.session.jobs.running):
        print(window.session.bench.setup.network.name)
        window.close()

timer = QTimer(start.application(), interval=50)
timer.timeout.connect(report)
timer.start()
main(["residual"])
"""


def test_the_window_opens_on_a_built_in_network():
    app = subprocess.run(
        [sys.executable, "-c", OPENING], capture_output=True, text=True, timeout=90
    )
    assert app.stdout.split() == ["residual"], app.stderr
