"""Settings files as people write them."""

import json

from hypothesis import strategies as st

NAMES = st.sampled_from(["a", "b", "servers", "a b", "é", "x.y"])
KEYS = st.lists(NAMES, min_size=1, max_size=3).map(tuple)
_SCALARS = st.booleans() | st.integers(0, 2) | st.sampled_from(["", "//", "/* */", ",]", 'q"\\', "# =", "日本\n[a]"])
VALUES = st.recursive(
    _SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3), max_leaves=6
)
OBJECTS = st.dictionaries(NAMES, VALUES, max_size=3)


def _as_saved(random, text):
    text = text.replace("\n", random.choice(["\n", "\r\n"]))
    return (random.choice(["", "\ufeff"]) + text).encode()


@st.composite
def json_files(draw):
    """The bytes and their meaning. Each comment has the word "note"."""
    data, random = draw(OBJECTS), draw(st.randoms(use_true_random=True))

    def gap():
        return random.choice(["", "", " ", "\n", "\n  ", "\n\t", ' // note, "}\n', "/* note ] */", "/* note\n */ "])

    def write(value):
        if isinstance(value, dict):
            parts, ends = [json.dumps(key) + gap() + ":" + gap() + write(inner) for key, inner in value.items()], "{}"
        elif isinstance(value, list):
            parts, ends = [write(inner) for inner in value], "[]"
        else:
            return json.dumps(value, ensure_ascii=False)
        trailing = random.choice(["", ","]) if parts else ""
        return ends[0] + ",".join(gap() + part + gap() for part in parts) + trailing + gap() + ends[1]

    return _as_saved(random, gap() + write(data) + gap()), data


@st.composite
def toml_files(draw):
    """Tables are written with headers, with dotted keys or inline, in any order."""
    data, random = draw(OBJECTS), draw(st.randoms(use_true_random=True))
    sections = []

    def name(keys):
        return ".".join(key if key.isascii() and key.isalpha() else f'"{key}"' for key in keys)

    def inline(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{name([key])} = {inline(inner)}" for key, inner in value.items()) + "}"
        return f"[{', '.join(map(inline, value))}]" if isinstance(value, list) else json.dumps(value)

    def end():
        return random.choice(["\n", "\n", "\n\n", "\n# note [a]\n"])

    def body(table, prefix, values):
        text = ""
        for key, value in values.items():
            keys, style = [*prefix, key], random.choice(["header", "header", "dotted", "inline"])
            if isinstance(value, dict) and style == "header":
                inner = body(table + keys, [], value)
                if inner or not value or random.random() < 0.5:
                    sections.append(f"[{name(table + keys)}]{end()}{inner}")
            elif isinstance(value, dict) and value and style == "dotted":
                text += body(table, keys, value)
            elif isinstance(value, list):
                text += f"{name(keys)} = [\n" + "".join(f"  {inline(item)},\n" for item in value) + "]" + end()
            else:
                text += f"{name(keys)} = {inline(value)}{end()}"
        return text

    top = end() + body([], [], data)
    random.shuffle(sections)
    text = top + "".join(sections)
    return _as_saved(random, random.choice([text, text.rstrip()])), data
