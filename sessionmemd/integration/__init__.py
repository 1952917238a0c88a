"""What all agents share in being plugged in. All of it is a client of the socket.

What the agents run. It starts at every turn, so it imports only the standard library:

    hook        answers one event of an agent
    dialect     what an agent's `hooks.py` provides: what its events mean, and how to answer
    backlog     finding the sessions that the hooks have missed
    peeking     looking at a session's file, and waiting for its last lines
    losses      noticing a compaction for which an agent sends no event
    connection  a bare connection with a deadline, which starts the daemon if need be
    records     what one hook leaves for the next, and for `doctor`
    autostart   starting exactly one daemon where systemd does not; loaded only if none answers

What models are given:

    mcp/       the MCP server and its four tools
    resuming   what an agent's `resume.py` provides
    excerpts   stored text, cut to size

What `setup` and `doctor` do:

    wiring                   what an agent's `wiring.py` provides, and the changes that it plans
    hook_settings            our entries in the `hooks` setting, which several agents share
    permissions, extension   the same for allowed tools, and for a folder with hooks and a server
    settings_files           editing their files, with `json_edit` and `toml_edit`
    rpc                      one question to an agent, or to our own MCP server
    model_setup              making an agent the model, in our own settings
    checkup                  what `doctor` finds out
    daemon_setup             getting a daemon going, with `service` for the systemd user units

`units/` holds links into the repository, which a build copies into the wheel.
"""
