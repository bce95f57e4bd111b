"""Everything that differs by operating system.

`paths`, `files`, `locks` and `sockets` are on the path of `axiowl send`, so they import almost nothing.
The `win_` modules call the Windows API, and can be imported only there.
"""
