"""`jirp` on a few real numbers: it charts the recorded points, and plans on the chart."""
