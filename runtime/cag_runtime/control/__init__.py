"""Control: holding an appliance's uses, and limiting its power. docs/control.md says what both mean.

`signals` says what is asked, and `kinds` how an appliance responds. A `Queue` delays uses,
`limits` caps what then runs, and a `ControlledLoad` takes some homes through both. Streams and whole requests
differ only in how many steps they ask of it at once.
"""
