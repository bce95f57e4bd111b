"""Other people's text, made safe to show."""

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_AS_SPACE = dict.fromkeys(_CONTROLS, " ")
_AS_ESCAPE = {code: ascii(chr(code))[1:-1] for code in _CONTROLS if chr(code) not in "\n\t"}


def one_line(text: str) -> str:
    """No line breaks, control characters, or runs of white space."""
    return " ".join((text if text.isprintable() else text.translate(_AS_SPACE)).split())


def for_terminal(text: str) -> str:
    """Lines and tabs stay; whatever could drive a terminal is spelled out."""
    return text.replace("\r\n", "\n").translate(_AS_ESCAPE)
