"""What the page shows of a run, of recorded episodes and of a sweep."""
