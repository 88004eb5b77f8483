"""JIRP, LRM and the baselines: when to infer and what to keep; the Gymnasium loop."""
