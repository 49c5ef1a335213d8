"""Bar charts as SVG: a panel for each shape, each on a scale of its own."""

from html import escape

COLUMNS = 2
PANEL, LABEL, BAR = 460, 140, 230
ROW, TOP, MARGIN = 20, 52, 16
OURS, THEIRS, INK = "#1f6feb", "#a8b1bb", "#1f2328"


def text(x, y, content, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{escape(content)}</text>'


def panel(x, y, name, bars):
    yield text(x, y, name, 'font-weight="bold"')
    for row, (label, value) in enumerate(bars.items(), 1):
        base = y + row * ROW
        width = max(BAR * value / max(bars.values()), 1)
        colour = OURS if label.startswith("add-gsi") else THEIRS
        yield text(x, base, label)
        yield f'<rect x="{x + LABEL}" y="{base - 12}" width="{width:.1f}" height="15" fill="{colour}"/>'
        yield text(x + LABEL + width + 6, base, f"{value:,.0f}")


def draw(title, panels):
    """`panels` maps a name to its bars, and those map a label to a value."""
    panel_height = (max(map(len, panels.values())) + 2) * ROW
    width = MARGIN + PANEL * COLUMNS
    height = TOP + panel_height * -(-len(panels) // COLUMNS) - ROW
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img"'
        f' font-family="sans-serif" font-size="13" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(MARGIN, 24, title, 'font-size="16" font-weight="bold"'),
    ]
    for place, (name, bars) in enumerate(panels.items()):
        lines += panel(MARGIN + place % COLUMNS * PANEL, TOP + place // COLUMNS * panel_height, name, bars)
    return "\n".join([*lines, "</svg>", ""])
