"""The days and the network of benchmarks/nilm.py."""
