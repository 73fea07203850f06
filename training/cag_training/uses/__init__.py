"""From a recording to its uses, and from those to clustered segments."""
