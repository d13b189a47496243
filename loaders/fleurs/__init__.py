"""FLEURS."""

USAGE = "language=en_us,ko_kr,..."
