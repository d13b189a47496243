"""Common Voice."""

USAGE = "language=LOCALE,..."
