"""How long the Learn view keeps the learner waiting: python -m tests.benchmarks.lessons"""

import os
import statistics
import tempfile
import time

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["QT_LOGGING_RULES"] = "default.warning=false"


def main():
    from PySide6.QtTest import QTest
    from PySide6.QtWidgets import QApplication

    import cnnviz
    from tests.gui.driving import settle

    window = cnnviz.show()
    window.resize(1280, 720)
    settle(window)
    # The course is read ahead meanwhile, as it is while a person finds the tab.
    QTest.qWait(1200)
    settle(window)
    began = time.perf_counter()
    window.show_view("learn")
    QApplication.processEvents()
    print(f"first opening of the course map: {1000 * (time.perf_counter() - began):.0f} ms")

    view, waits = window.view("learn"), []
    for lesson in view.lessons:
        for number, step in enumerate(lesson.steps):
            began = time.perf_counter()
            view.open_lesson(lesson, number)
            while not (view.player.page or view.player.needs_download or view.player.problem):
                time.sleep(0.001)
                QApplication.processEvents()
            QApplication.processEvents()
            waits.append((1000 * (time.perf_counter() - began), f"{lesson.title}: {step.title}"))
            settle(window)
    median = statistics.median(wait for wait, _ in waits)
    print(f"from Next to a painted step, over {len(waits)} steps: median {median:.0f} ms")
    for wait, name in sorted(waits, reverse=True)[:3]:
        print(f"  {wait:.0f} ms  {name}")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["CNNVIZ_HOME"] = home
        main()
