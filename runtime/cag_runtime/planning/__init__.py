"""Planning: when uses start, and which segments fill them.

A plan is a pure function of its keys and its span, so any span can be planned without the ones
before it. Time is cut into blocks, each with a key of its own, and all blocks are planned side by side.

The planners work on the span of some `Units`, so what they call a profile is one appliance in one home.
"""
