"""The code that runs in the agent's place, under `python -I -S`.

It may be sent as text to another machine, so it needs only Python 3.9 and the standard library, and its own imports
are relative. The launcher runs before every confined command, so it avoids slow imports such as `re` and `pathlib`.
"""
