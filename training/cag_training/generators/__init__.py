"""Training the default recipe's generators, and fitting their scalers."""
