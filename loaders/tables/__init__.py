"""Tables with a row for each utterance, in the same memory however many there are."""
