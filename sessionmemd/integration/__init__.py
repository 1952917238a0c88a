"""Plugging the daemon into Claude Code, Codex and pi. All of it is a client of the socket.

What the agents run. It starts at every turn, so it imports only the standard library:

    hook        answers one event of an agent
    connection  a bare connection with a deadline, which starts the daemon if need be
    records     what one hook leaves for the next, and for `doctor`
    autostart   starting exactly one daemon where systemd does not; loaded only if none answers

What models are given:

    mcp/       the MCP server and its four tools
    excerpts   stored text, cut to size

What `setup` and `doctor` do:

    wiring                   what each agent's module provides, and the changes that it plans
    claude_code, codex, pi   one agent each
    hook_settings            our entries in the `hooks` setting, which two agents share
    settings_files           editing their files, with `json_edit` and `toml_edit`
    rpc                      one question to Codex, or to our own MCP server
    checkup                  the list of agents, and what `doctor` finds out
    daemon_setup             getting a daemon going, with `service` for the systemd user units

`units/` and `pi_package/` hold links into the repository, which a build copies into the wheel.
"""
