"""Planning: when uses start, and which segments fill them.

A plan is a pure function of its keys and its span, so any span can be planned without the ones
before it. Each bout of uses has its own key, and all bouts are walked side by side.
"""
