"""A model of what each action needs and changes, for observations that have many parts."""
