"""`python -m rm_learning` is the `rm-learning` command."""

from rm_learning.cli import main

main()
