"""A seeded differential test of every training interface against the built-in objectives.

``cases`` draws a case from ``data``, ``losses`` and ``params``. ``checks`` trains it through
``interfaces``, and ``runner`` isolates it in a subprocess. For the command line, run
``python -m tests.integration.differential --help``.
"""
