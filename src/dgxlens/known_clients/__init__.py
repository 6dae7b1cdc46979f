"""What dgxlens knows of agent programs such as OpenClaw and Codex. It is all in `table.toml`.

    table      the table's shape
    senders    an exchange ▶ its **Sender**: the program, its agent, session and kind of turn
    context    the text that a program adds to a request, apart from what the user said
    wrappers   one tool that stands for many ▶ the calls and results inside it

Only `senders` asks which program it is. The others go by the shapes, so they also hold behind a
gateway that drops the headers.
"""
