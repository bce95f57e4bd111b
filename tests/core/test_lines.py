from hypothesis import given
from hypothesis import strategies as st

from axiowl.system import lines


@given(st.text("ab.\n", max_size=80), st.none() | st.integers(1, 90), st.just(0) | st.integers(0, 90))
def test_it_finds_whole_lines_across_blocks(tmp_path_factory, text, within_last, after):
    path, content = tmp_path_factory.getbasetemp() / "lines", text.encode()
    path.write_bytes(content)
    floor, offset, expected = max(after, len(content) - (within_last or len(content))), 0, []
    for line in content.split(b"\n"):
        expected += [line] * (b"ab" in line[max(0, floor - offset) :])
        offset += len(line) + 1
    sizes = lines._FIRST_BLOCK, lines._LARGEST_BLOCK
    lines._FIRST_BLOCK, lines._LARGEST_BLOCK = 1, 7
    try:
        assert list(lines.lines_containing(path, b"ab", within_last=within_last, after=after)) == expected[::-1]
    finally:
        lines._FIRST_BLOCK, lines._LARGEST_BLOCK = sizes
