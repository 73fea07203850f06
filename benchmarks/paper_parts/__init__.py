"""The tables and plots of benchmarks/paper.py.

The CSV files hold the figures printed in Tables 2 to 5 of Guo, Adedigba and Mallipeddi, arXiv 2512.22287.
"""
