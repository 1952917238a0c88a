"""Made-up sessions of each agent, for test_every_agent.py. A module is named as the agent's folder.

It has one subclass of `Sample` for each form in which the agent stores sessions. These methods are
optional, and each that a sample has is tested:

    edit(path)         the agent changes a file
    rewind()           the person goes back to before their last prompt
    compact(summary)
    set_title(title)
"""

import importlib
import uuid

from sessionmemd.agents import AGENTS


class Sample:
    """A session in `home`, begun in January 2026 in the folder `cwd`. Each method saves it."""

    agent: str
    # What the responses of one `turn` spend in all, if the agent records it.
    tokens = 0
    # The file or the database, which a subclass sets.
    file = None
    # Its id in the database, if it is in one.
    conversation = None

    def __init__(self, home, cwd):
        self.home, self.cwd, self.id = home, str(cwd), str(uuid.uuid4())

    @property
    def name(self):
        return f"{self.agent}/{self.id}"

    def files_with_prompts(self):
        return [self.file]

    def folder_to_move(self):
        """The smallest that holds all of the session."""
        return self.file.parent

    def turn(self, prompt, answer):
        """A person types `prompt`, and the model answers."""
        raise NotImplementedError

    def inject(self, text):
        """The harness gives the model `text` in the user's place, as it stores a hook's context."""
        raise NotImplementedError

    def run(self, command, output):
        """The model calls the shell, and gets its result."""
        raise NotImplementedError

    def hook_calls(self, occasion):
        """Return (arguments, input) for each call of `hook` that the agent makes, in order.

        The occasions are "start" (up to and with the first prompt), "prompt" and "turn end".
        """
        names = {
            "start": ["SessionStart", "UserPromptSubmit"],
            "prompt": ["UserPromptSubmit"],
            "turn end": ["Stop"],
        }
        fields = {"session_id": self.id, "transcript_path": str(self.file), "cwd": self.cwd}
        return [([self.agent], fields | {"hook_event_name": name}) for name in names[occasion]]


def all_samples():
    for agent in AGENTS:
        module = importlib.import_module(f"{__name__}.{agent.name.replace('-', '_')}")
        classes = (each for each in vars(module).values() if isinstance(each, type))
        samples = [each for each in classes if getattr(each, "agent", None) == agent.name]
        assert samples, f"{module.__file__} has no sample of {agent.name}"
        yield from samples
