"""The learning tasks: regression, two classes and many classes. All that differs between them is in a `Task`."""

from noisyvote.tasks.base import Centres, GroundTruth, Task, TaskName
from noisyvote.tasks.binary import BINARY
from noisyvote.tasks.multiclass import Multiclass
from noisyvote.tasks.regression import REGRESSION

TASKS: dict[TaskName, Task] = {task.name: task for task in (BINARY, REGRESSION)}


def task_for(name: TaskName, words: int = 1) -> Task:
    """The task of this name. `words` is 1, or the number of classes if there are more than two."""
    return Multiclass(words) if words > 1 else TASKS[name]
