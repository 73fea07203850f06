"""The paper's method and its baselines. docs/paper.md lists the choices and departures."""
