"""The days, the network and the scores of benchmarks/nilm.py."""
