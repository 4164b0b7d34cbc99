"""Case distinctions on the signs of polynomials, in exact arithmetic. This folder knows nothing about heads."""
