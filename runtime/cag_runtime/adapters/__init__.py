"""Households as loads in other simulators. Each module needs the extra of its own name."""
