"""The script that the project's interpreter runs: `PYTHON boot.py ENTRY READ_FD WRITE_FD CACHE`.

It loads covsearch under a private name, so the project need not have it installed, may have
another version installed, and sees none of our folders on `sys.path`. The syntax is plain so
that an old interpreter gets as far as saying that it is too old.
"""

import os
import sys

PRIVATE_NAME = "_covsearch"
OLDEST = (3, 10)


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == here:
        del sys.path[0]
    if sys.version_info[:2] < OLDEST:
        sys.exit("it is Python " + sys.version.split()[0])

    from importlib import import_module
    from types import ModuleType

    entry, incoming, outgoing, cache = sys.argv[1:]
    del sys.argv[1:]
    package = sys.modules[PRIVATE_NAME] = ModuleType(PRIVATE_NAME)
    package.__path__ = [os.path.dirname(here)]
    # Only our own code is loaded here. Compiling it afresh would slow every start.
    sys.dont_write_bytecode = cache != "cache"
    channels = import_module(PRIVATE_NAME + ".sandbox.channel")
    forks = import_module(PRIVATE_NAME + ".sandbox.forks")
    serve = import_module(PRIVATE_NAME + "." + entry).serve
    sys.dont_write_bytecode = True
    channel = channels.Channel(*(channels.out_of_reach(int(fd)) for fd in (incoming, outgoing)))
    try:
        forks.serve_confined(serve, channel)
    finally:
        os._exit(0)  # the subject's threads and exit handlers must not keep us alive


if __name__ == "__main__":
    main()
