"""Model-free learners on tables: QRM and the baselines."""
