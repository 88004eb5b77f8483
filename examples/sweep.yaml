# Run with `rm-learning sweep examples/sweep.yaml`. Files are found beside this one.
worlds: [vehicle, warehouse.yaml]
seeds: 3
steps: 50000
groups:
  - methods: jirp
    steps: 3000
  - methods: jirp-paper
    batch: [1, 10]
  - methods: own_method.py:REPLAY
