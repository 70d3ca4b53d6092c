"""Scripts that each make one measurement in a fresh process and print it as JSON.

They import from bench/, which `harness` adds to PYTHONPATH. To run one directly, set
PYTHONPATH=bench.
"""
