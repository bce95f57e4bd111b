"""Draws docs/performance.svg from the rows of docs/performance.md that compare with hcom."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
COMPARISON = re.compile(r"^\| (.+?) \| ([\d,.]+)( ms)?; hcom ([\d,.]+)", re.MULTILINE)
LABELS, BARS, PITCH = 290, 380, 44
COLOURS = {"AxiOwl": "#1f6feb", "hcom": "#9aa4af"}


def main() -> None:
    rows = COMPARISON.findall((DOCS / "performance.md").read_text())
    title = "Each pair has its own scale. Less time and more messages are better."
    shapes = [f'<text x="12" y="22" font-weight="bold">{title}</text>']
    for number, (label, ours, unit, theirs) in enumerate(rows):
        top = 40 + number * PITCH
        values = [float(text.replace(",", "")) for text in (ours, theirs)]
        label = escape(label.replace(": against hcom", ": a send until the model has it"))
        shapes.append(f'<text x="{LABELS}" y="{top + 20}" text-anchor="end">{label}</text>')
        for index, (name, text) in enumerate(zip(COLOURS, (ours, theirs), strict=True)):
            left, y, width = LABELS + 10, top + index * 17, max(1.0, BARS * values[index] / max(values))
            shapes.append(f'<rect x="{left}" y="{y}" width="{width:.0f}" height="15" fill="{COLOURS[name]}"/>')
            shapes.append(f'<text x="{left + width + 6:.0f}" y="{y + 12}">{name} {text}{unit or " a second"}</text>')
    size = f'width="{LABELS + BARS + 170}" height="{44 + len(rows) * PITCH}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    (DOCS / "performance.svg").write_text("\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
