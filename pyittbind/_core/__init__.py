"""What the annotations share: handles, ids, clocks, threads, values, blocks and the decorator."""
