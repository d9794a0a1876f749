"""How long the Learn view keeps the learner waiting: python -m tests.benchmarks.lessons"""

import os
import statistics
import tempfile
import time

os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["QT_LOGGING_RULES"] = "default.warning=false"


def since(began, worked):
    """In milliseconds: the wait, and this thread's own work, which other programs do not swell."""
    return 1000 * (time.perf_counter() - began), 1000 * (time.thread_time() - worked)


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
    began, worked = time.perf_counter(), time.thread_time()
    window.show_view("learn")
    QApplication.processEvents()
    wait, work = since(began, worked)
    print(f"first opening of the course map: {wait:.0f} ms ({work:.0f} ms on the GUI thread)")

    view, waits = window.view("learn"), []
    for lesson in view.lessons:
        for number, step in enumerate(lesson.steps):
            began, worked = time.perf_counter(), time.thread_time()
            view.open_lesson(lesson, number)
            while not (view.player.page or view.player.needs_download or view.player.problem):
                time.sleep(0.001)
                QApplication.processEvents()
            QApplication.processEvents()
            waits.append((*since(began, worked), f"{lesson.title}: {step.title}"))
            settle(window)
    wait, work = (statistics.median(each[n] for each in waits) for n in (0, 1))
    print(f"from Next to a painted step, over {len(waits)} steps:")
    print(f"  {wait:.0f} ms ({work:.0f} ms on the GUI thread)  the median")
    for wait, work, name in sorted(waits, key=lambda each: -each[1])[:4]:
        print(f"  {wait:.0f} ms ({work:.0f} ms on the GUI thread)  {name}")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["CNNVIZ_HOME"] = home
        main()
