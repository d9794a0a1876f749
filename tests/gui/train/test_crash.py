import subprocess
import sys
import time

import cnnviz
from tests.gui.driving import settle
from tests.killed import kill
from tests.workbench.material import save_bars

TRAIN_FOR_EVER = """
import sys
import cnnviz
from cnnviz.gui.start import application

window = cnnviz.show()
assert not {"pyqtgraph", "cnnviz.workbench.training"} & set(sys.modules)
application().processEvents()
view = window.view("train")
view.trainer.choose_data(sys.argv[1])
view.trainer.set(epochs=None)
view.desk.driver.start()
application().exec()
"""


def test_a_killed_run_is_offered_at_the_next_start(qapp, tmp_path, user_folder):
    command = [sys.executable, "-c", TRAIN_FOR_EVER, save_bars(tmp_path)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE)
    try:
        deadline = time.monotonic() + 120
        while not any(user_folder.glob("runs/*/run.cnnviz")):
            assert child.poll() is None and time.monotonic() < deadline
            time.sleep(0.02)
    finally:
        kill(child)
    window = cnnviz.show()
    try:
        settle(window)
        assert window.banner.message.text().startswith("Your run on bars was saved")
    finally:
        window.close()
