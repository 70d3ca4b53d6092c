"""Benchmark suites. Each starts its runners and reports their measurements."""
