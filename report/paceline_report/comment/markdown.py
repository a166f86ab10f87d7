"""Other people's text in Markdown. A code span is the one place where no forge finds a mention, link or tag."""

import html
import re
from collections.abc import Iterable

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")
_PLAIN_WORD = re.compile(r"(?!.*(?:www\.|gh-\d|%\w))(?:[^\W_]|[.,;'()%/+−–×±=-])+:?", re.IGNORECASE)
_LONGEST_URL = 700


def _one_line(text: str, limit: int) -> str:
    text = _CONTROLS.sub(" ", text).strip() or "␣"
    if len(text) <= limit:
        return text
    return f"{text[: limit * 2 // 3]}…{text[-(limit // 3) :]}"  # Long names tend to differ at their ends.


def code(text: str, limit: int = 150) -> str:
    text = _one_line(text, limit)
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else fence + text + fence


def shell_block(lines: Iterable[str]) -> str:
    text = "\n".join(lines)
    fence = _fence(text, 3)
    return f"{fence}sh\n{text}\n{fence}"


def _fence(text: str, shortest: int) -> str:
    """More backticks than `text` has in a row."""
    longest = max((len(run) for run in re.findall("`+", text)), default=0)
    return "`" * max(shortest, longest + 1)


def html_code(text: str) -> str:
    """Code in HTML, for a `<summary>`, in which Markdown is not read."""
    return f"<code>{html.escape(_one_line(text, 80))}</code>"


def prose(sentence: str, limit: int = 400) -> str:
    """A sentence that may quote names. Each word that could mean something to a forge becomes code."""
    return " ".join(word if _PLAIN_WORD.fullmatch(word) else code(word) for word in _one_line(sentence, limit).split())


def link(markdown: str, url: str | None) -> str:
    if not url or len(url) > _LONGEST_URL or not url.startswith(("https://", "http://")):
        return markdown
    return f"[{markdown}]({re.sub(r'[^!-~]|[()<>|`]', _percent_encoded, url)})"


def _percent_encoded(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode())


def table_row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table_head(left: Iterable[str], right: Iterable[str]) -> str:
    """Headings aligned to the left, then to the right."""
    left, right = list(left), list(right)
    return f"{table_row([*left, *right])}\n|{':--|' * len(left)}{'--:|' * len(right)}"


def details(summary: str, body: str, is_open: bool = False) -> str:
    tag = "<details open>" if is_open else "<details>"
    return f"{tag}<summary>{summary}</summary>\n\n{body}\n\n</details>"


def size(markdown: str) -> int:
    """In bytes, with the blank line that follows."""
    return len(markdown.encode()) + 2
