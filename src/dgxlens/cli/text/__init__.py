"""Records as text for a terminal, where more than one command prints them or they are long.

terminal    text that cannot drive a terminal, and short tables
table       entries as lines; `transcript` is one exchange in full
storyline   a conversation turn by turn
status, replays and incidents each word the record of that name
"""
