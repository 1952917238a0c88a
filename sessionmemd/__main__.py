"""The entry point. An agent waits for `hook` and `mcp`, so they go around the slow imports."""

import gc
import sys


def main() -> None:
    if sys.argv[1:2] == ["hook"] and not any(word.startswith("-") for word in sys.argv[2:]):
        from sessionmemd.integration import hook

        hook.main(sys.argv[2:])
    elif sys.argv[1:] == ["mcp"]:
        from sessionmemd.integration.mcp import server

        server.main()
    else:
        # What imports make lives to the end. Collecting it takes a quarter of a short command.
        gc.disable()
        from sessionmemd import cli

        gc.freeze()
        gc.enable()
        cli.main(prog_name="sessionmemd")


if __name__ == "__main__":
    main()
