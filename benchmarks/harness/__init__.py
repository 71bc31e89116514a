"""What the benchmarks share: servers, peers, the load generator and tables."""
