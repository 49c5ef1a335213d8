"""Makes the README's picture: runs demo.sh on a terminal, and saves its first switch as an animated SVG.

    python3 docs/examples/record_demo.py [FILE]    # default: docs/switch.svg

ADD_GSI chooses the binary, as for the demo. Text and timing are as they happened. A viewer that does not
animate shows the last frame.
"""

import codecs
import contextlib
import html
import os
import pty
import re
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
FIRST_LINE, NEXT_STEP = "$ add-gsi cutover orders ", "== "
COLUMNS = 88
HOLD_SECONDS = 12  # of the last frame, before the loop starts again

FONT_PX, COLUMN_PX, ROW_PX, MARGIN_PX = 14, 8.5, 19, 16
STYLE = f"""
text {{ font: {FONT_PX}px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; white-space: pre }}
@media (prefers-reduced-motion) {{ text {{ animation: none !important }} }}"""
TONES = {
    "1": 'font-weight="bold" fill="#ffffff"',
    "2": 'fill="#9198a1"',
    "31": 'fill="#ff7b72"',
    "32": 'fill="#56d364"',
    "33": 'fill="#e3b341"',
}
COLOUR = re.compile(r"\x1b\[([\d;]*)m")
LINE_END = re.compile(r"\r\n|\r\x1b\[K")


@dataclass
class Line:
    row: int
    text: str  # with its colour codes
    shown: float
    erased: float | None

    @property
    def plain(self) -> str:
        return COLOUR.sub("", self.text)


def run_demo() -> Iterator[tuple[float, str]]:
    """What the demo writes to its terminal, and when."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, COLUMNS))
    env = {**os.environ, "TERM": "xterm", "DEMO_PAUSE": "1"}
    env.pop("NO_COLOR", None)
    demo = subprocess.Popen(
        [EXAMPLES / "demo.sh"], stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal, env=env
    )
    os.close(terminal)
    decoder, tail = codecs.getincrementaldecoder("utf-8")(), ""
    with contextlib.suppress(OSError):  # a terminal ends with EIO
        while chunk := os.read(screen, 65536):
            text = decoder.decode(chunk)
            tail = (tail + text)[-2000:]
            yield time.monotonic(), text
    os.close(screen)
    if demo.wait():
        sys.exit(f"{tail}\nThe demo failed, so there is no picture.")


def lines_of(output: Iterator[tuple[float, str]]) -> list[Line]:
    """add-gsi only ever ends a line or erases it, so no more of a terminal is needed."""
    lines: list[Line] = []
    row, pending, shown = 0, "", 0.0
    for now, text in output:
        shown = shown if pending else now
        pending += text
        while end := LINE_END.search(pending):
            kept = end[0] == "\r\n"
            lines.append(Line(row, pending[: end.start()], shown, None if kept else now))
            row, pending, shown = row + kept, pending[end.end() :], now
    return [line for line in lines if line.plain.strip()]


def first_switch(lines: list[Line]) -> list[Line]:
    start = next(n for n, line in enumerate(lines) if line.plain.startswith(FIRST_LINE))
    end = next(n for n in range(start, len(lines)) if lines[n].plain.startswith(NEXT_STEP))
    return lines[start:end]


def spans(text: str) -> str:
    first, *rest = COLOUR.split(text)
    markup = html.escape(first)
    for codes, words in zip(rest[::2], rest[1::2], strict=True):
        tone = TONES.get(codes.split(";")[-1])
        markup += f"<tspan {tone}>{html.escape(words)}</tspan>" if tone else html.escape(words)
    return markup


def picture(lines: list[Line]) -> str:
    began, top = lines[0].shown, lines[0].row
    seconds = lines[-1].shown - began + HOLD_SECONDS
    animations: dict[str, str] = {}  # names, by their key frames
    texts = []

    def at(moment: float) -> str:
        return f"{100 * (moment - began) / seconds:.1f}%"

    for line in lines:
        frames = f"0%{{opacity:0}}{at(line.shown)}{{opacity:1}}"
        if line.erased is not None:
            if at(line.erased) == at(line.shown):
                continue
            frames += f"{at(line.erased)}{{opacity:0}}"
        name = animations.setdefault(frames, f"a{len(animations)}")
        y = MARGIN_PX + FONT_PX + (line.row - top) * ROW_PX
        hidden = "" if line.erased is None else ' opacity="0"'
        texts.append(f'<text class="{name}" x="{MARGIN_PX}" y="{y}"{hidden}>{spans(line.text)}</text>')
    rules = [
        f".{name}{{animation:{name} {seconds:.1f}s step-end infinite}}@keyframes {name}{{{frames}}}"
        for frames, name in animations.items()
    ]
    width = round(2 * MARGIN_PX + COLUMNS * COLUMN_PX)
    height = 2 * MARGIN_PX + (lines[-1].row - top + 1) * ROW_PX
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
            f' viewBox="0 0 {width} {height}" xml:space="preserve" fill="#d1d7e0" role="img">',
            "<title>add-gsi switches a running application to its new table</title>",
            f"<style>{STYLE}",
            *rules,
            "</style>",
            f'<rect width="{width}" height="{height}" rx="8" fill="#151b23"/>',
            *texts,
            "</svg>\n",
        ]
    )


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else EXAMPLES.parent / "switch.svg"
    path.write_text(picture(first_switch(lines_of(run_demo()))), encoding="utf-8")
