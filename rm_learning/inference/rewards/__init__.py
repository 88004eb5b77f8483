"""Find a machine that explains rewards: the searches that propose, and the prover."""
