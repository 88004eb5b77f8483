"""Local search over machines written as short lists of rules."""
