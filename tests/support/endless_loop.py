"""The real command, with one function that loops for ever once it is given the word in CUE."""

import functools
import pkgutil
import sys

CUE = "endlessly"


def command_looping_in(function):
    """`function` is written as `module:Class.method`, or as `module:name` where it is used."""
    return [sys.executable, __file__, function]


def main():
    from sessionmemd.cli import main as command

    module, _, path = sys.argv.pop(1).partition(":")
    holder, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"{module}:{holder}")
    original = getattr(owner, name)

    @functools.wraps(original)
    def loop_on_cue(*arguments):
        if CUE in repr(arguments):
            while True:
                pass
        return original(*arguments)

    setattr(owner, name, loop_on_cue)
    command()


if __name__ == "__main__":
    main()
