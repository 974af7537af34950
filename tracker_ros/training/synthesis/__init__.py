"""Samples made from footage in memory. NumPy plans them on the host, and their pixels are made on the device."""
