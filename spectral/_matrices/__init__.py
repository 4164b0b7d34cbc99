"""From an array that someone gives to exact, checked matrices."""
