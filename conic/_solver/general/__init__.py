"""Any lag curve, through its minimal polynomial. This folder needs python-flint."""
