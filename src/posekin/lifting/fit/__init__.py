"""The fit of guesses to rays, to one body and to its room."""
