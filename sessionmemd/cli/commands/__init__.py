"""The commands, in the sections that --help lists.

A command imports the daemon's modules only as it runs, so --help and completion are quick.
"""

from sessionmemd.cli.commands import (
    call,
    conversation,
    damage,
    demo,
    install_service,
    ls,
    memory,
    removal,
    serve,
    status,
    transfer,
)

SECTIONS = (
    ("Start", (demo.demo, serve.serve, install_service.install_service, serve.fetch_tokenizer)),
    (
        "Read",
        (ls.ls, conversation.show, conversation.tree, memory.notes, memory.search, transfer.export),
    ),
    ("Change", (transfer.import_, memory.compact, removal.rm, removal.prune)),
    ("Look after", (status.status, damage.check, damage.repair, call.call)),
)
