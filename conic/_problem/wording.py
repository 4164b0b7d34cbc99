"""An eigenvalue as it stands in a sentence."""


def eigenvalue_text(value: complex) -> str:
    """Return six digits of an eigenvalue and its conjugate. One that would pass for 1 is given by its distance."""
    if value.imag != 0:
        return f"{round(value.real, 15):z.6g}+-{abs(value.imag):.6g}j"
    text = f"{value.real:.6g}"
    return f"1-{1 - value.real:.2g}" if text == "1" and value.real < 1 else text
