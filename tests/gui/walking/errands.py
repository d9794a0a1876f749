"""Short lists of moves that lead where chance alone would seldom go. Chance goes on from there.

Each yields a move at a time, and is given up as soon as one cannot be made.
"""

from collections import Counter

from cnnviz.core.layers import KINDS
from cnnviz.course.practice import TOPICS, topic_title
from cnnviz.files.networks import trained_networks
from cnnviz.gui.explore.parts import QUESTIONS
from tests.gui.walking.stand_ins import SERVED_AS, SMALL_DOWNLOAD

# A network, and the file or folder of data that it can learn from.
COURSES = [
    ("digits", "bars.npz"),
    ("photos", "pets"),
    ("unet", "masks"),
    ("detector", "boxes"),
    ("spoken", "sounds"),
    ("sentiment", "texts"),
    ("autoencoder", "bars.npz"),
]


def open_network(user, name=None):
    yield user.use_entry("explore")
    yield user.use_control("Network", name or user.random.deal(trained_networks()))
    user.wait()


def ask_a_question(user):
    yield from open_network(user)
    setup, asker = user.window.session.bench.setup, user.window.explore.asker
    modes = [question.mode for question in QUESTIONS if question.suits(setup)]
    for _ in modes[:2]:
        yield user.use_entry(user.random.deal(modes))
        user.wait(lambda: asker.answer)
        yield user.use_picture()


def take_the_tour(user):
    yield from open_network(user)
    yield user.use_entry("tour")
    for _ in range(user.random.randrange(8)):
        yield user.use_entry(user.random.choice(["step on", "layer on"]))


def step_through(user):
    yield from open_network(user)
    yield user.use_entry("steps")
    for _ in range(4):
        yield user.play()
        yield user.use_entry(user.random.choice(["layer on", "zoom in", "end", "follow"]))
    yield user.make()


def give_an_input(user):
    name, control = user.random.choice([("spoken", "Record"), ("sentiment", "Text")])
    yield from open_network(user, name)
    yield user.use_control(control)
    user.wait()


def use_the_sandbox(user):
    yield user.use_entry("explore")
    yield user.use_entry("sandbox")


def open_a_script(user):
    yield user.use_entry("explore")
    yield user.drop("script.py", "script.safetensors")
    user.wait()


def download_a_network(user):
    yield from open_network(user, SMALL_DOWNLOAD)


def present(user):
    yield user.use_entry(user.random.deal(["explore", "build", "train"]))
    user.wait()
    yield user.use_entry("present")


def export(user):
    yield user.use_entry(user.random.choice(["explore", "build", "train"]))
    yield user.use_entry("export")
    yield user.use_control()
    yield user.use_control("Export…")
    user.wait()
    yield user.choose_file()


def add_layers(user):
    yield user.use_entry("explore")
    yield user.use_entry("build")
    for _ in range(3):
        yield user.use_control("Add a layer", KINDS[user.random.deal(KINDS)].title)
        yield user.use_control(user.random.choice(["", "Undo", "Freeze"])) or "nothing"


def train(user):
    network, data = user.random.deal(COURSES)
    yield from open_network(user, network)
    yield user.drop(data)
    desk = user.window.view("train").desk
    user.wait()
    downloads = [name for name, folder in SERVED_AS.items() if folder == data]
    if downloads and user.random.random() < 0.5:
        yield user.use_control("Data", downloads[0])
        user.wait()
    if user.random.random() < 0.3:
        yield user.use_control("Network", "Learn my classes") or "nothing"
    elif user.random.random() < 0.3:
        yield user.use_control("Frozen")
    yield user.use_control(user.random.choice(["One batch", "One epoch"]))
    user.wait(lambda: desk.trainer.has_learned)
    for tab in user.random.sample(sorted(desk.tabs.buttons), 2):
        desk.tabs.buttons[tab].click()
        yield f"panel: {tab}"


def open_the_course(user):
    yield user.use_entry("learn")
    if user.offered(object, name="‹ Course"):
        yield user.use_control("‹ Course")
    yield user.use_control("Map")


def take_a_lesson(user):
    yield from open_the_course(user)
    learn = user.window.view("learn")
    player, number = learn.player, user.random.deal(range(len(learn.lessons)))
    yield user.use_control(f"Lesson {number + 1}:")
    user.wait(lambda: player.page)
    steps = [(number, step) for step in range(len(learn.lessons[number].steps))]
    for _ in range(2):
        player.go(step := user.random.deal(steps)[1])
        user.wait(lambda: player.page)
        yield f"step: {step + 1} of lesson {number + 1}"
        yield user.use_picture() or "nothing"
        yield user.use_control(user.random.choice(["Show me", "Hint", "Check"])) or "nothing"
    if user.random.random() < 0.2:
        yield user.use_entry("present")


def take_a_teachers_lesson(user):
    yield user.drop("lesson-1.md")
    user.wait()
    player = user.window.view("learn").player
    for step in range(len(player.page.visit.lesson.steps) if player.page else 0):
        player.go(step)
        user.wait(lambda: player.page)
        yield f"step: {step + 1} of a teacher's lesson"
        yield user.use_picture() or "nothing"


def practise(user):
    yield from open_the_course(user)
    yield user.use_control("Practice")
    for _ in range(2):
        yield user.use_control("Topic", topic_title(user.random.deal(TOPICS)))
        yield user.use_control(user.random.choice(["Show me", "Check", "Hint"])) or "nothing"


def hand_in(user):
    yield user.drop("quiz.lessons")
    user.wait()
    yield user.use_control("Start it")
    user.wait()
    yield user.use_control("Answer") or user.press_key()
    yield from open_the_course(user)
    user.wait()
    yield user.use_control("Hand in…")
    yield user.use_control("Your name", "Ada")
    yield user.choose_file()
    user.wait()


def mark_hand_ins(user):
    yield user.drop("quiz.lessons")
    user.wait()
    yield user.drop("hand-ins/0.handin")
    user.wait()


# How often each is chosen.
ERRANDS = Counter(
    {
        ask_a_question: 6,
        take_the_tour: 2,
        step_through: 2,
        give_an_input: 2,
        use_the_sandbox: 2,
        open_a_script: 1,
        download_a_network: 1,
        present: 2,
        export: 1,
        add_layers: 3,
        train: 5,
        take_a_lesson: 10,
        take_a_teachers_lesson: 1,
        practise: 2,
        hand_in: 1,
        mark_hand_ins: 1,
    }
)
