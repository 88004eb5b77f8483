"""The policy of `jirp-deep`: a skill for each event, and a machine that says which to use."""
