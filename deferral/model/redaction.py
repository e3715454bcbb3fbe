"""Masks any number of known secrets in a text, in time linear in the text's length."""

import re
from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring, encode_basestring_ascii
from urllib.parse import quote

from deferral.model.secret_patterns import TextRange, find_secret_ranges

MASK = "***"
# Masking a shorter secret wherever it occurs would make the text around it unreadable.
MIN_SECRET_LENGTH = 4

# A longer secret is split into fragments. That bounds the work per character of text.
_MAX_FRAGMENT_LENGTH = 64
_LONG_PREFIX_LENGTH = 8
# Up to this many fragments, one str.find for each is faster than a Python loop over the text.
_MAX_DIRECT_SEARCHES = 64

_UNRESERVED_CHARACTERS = re.compile(r"[A-Za-z0-9_.~-]*")
_BASE64 = re.compile(r"[A-Za-z0-9_.~+/=-]*")


class Redactor:
    """Masks the registered secrets, and those that are identified by the surrounding syntax.

    It uses a hash table lookup per position. A single regular expression would have to be recompiled after
    each addition, and would test every alternative at every position.
    """

    __slots__ = ("_fragments", "_lengths_by_prefix", "_prefix_lengths", "_secrets")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._fragments: set[str] = set()
        self._lengths_by_prefix: dict[str, tuple[int, ...]] = {}
        self._prefix_lengths: tuple[int, ...] = ()
        if secrets:
            self.add_secrets(secrets)

    def __contains__(self, text: str) -> bool:
        return text in self._secrets

    def add_secrets(self, texts: Iterable[str]) -> list[str]:
        """Register `texts`, with their escaped and URL-quoted forms. Return the newly added texts."""
        added_secrets = []
        for text in texts:
            if len(text) >= MIN_SECRET_LENGTH and text not in self._secrets:
                self._secrets.add(text)
                added_secrets.append(text)
                for form in (text,) if _UNRESERVED_CHARACTERS.fullmatch(text) else _get_printed_forms(text):
                    self._add_fragments(form)
        return added_secrets

    def _add_fragments(self, text: str) -> None:
        length = len(text)
        if length > _MAX_FRAGMENT_LENGTH:
            last_start = length - _MAX_FRAGMENT_LENGTH
            for start in (*range(0, last_start, _MAX_FRAGMENT_LENGTH), last_start):
                self._add_fragments(text[start : start + _MAX_FRAGMENT_LENGTH])
            return
        prefix = text[: _LONG_PREFIX_LENGTH if length >= _LONG_PREFIX_LENGTH else MIN_SECRET_LENGTH]
        self._fragments.add(text)
        if length not in (lengths := self._lengths_by_prefix.get(prefix, ())):
            self._lengths_by_prefix[prefix] = (*lengths, length)
            if len(prefix) not in self._prefix_lengths:
                self._prefix_lengths += (len(prefix),)

    def mask_text(self, text: str) -> str:
        # Both searches use the original text, because masking one match could break an overlapping match.
        ranges = find_secret_ranges(text)
        if len(self._fragments) > _MAX_DIRECT_SEARCHES:
            ranges += self._find_by_prefix(text)
        elif self._fragments:
            ranges += self._find_by_substring(text)
        return _mask_ranges(text, ranges) if ranges else text

    def _find_by_substring(self, text: str) -> Iterator[TextRange]:
        for fragment in tuple(self._fragments):  # a copy, since another thread may add to it
            start = text.find(fragment)
            while start >= 0:
                yield start, start + len(fragment)
                start = text.find(fragment, start + 1)

    def _find_by_prefix(self, text: str) -> list[TextRange]:
        lengths_by_prefix, fragments = self._lengths_by_prefix, self._fragments
        return [
            (start, start + length)
            for prefix_length in self._prefix_lengths
            for start in range(len(text) - prefix_length + 1)
            if text[start : start + prefix_length] in lengths_by_prefix
            for length in lengths_by_prefix[text[start : start + prefix_length]]
            if text[start : start + length] in fragments
        ]


def _mask_ranges(text: str, ranges: list[TextRange]) -> str:
    """Adjacent or overlapping ranges are merged into one mask."""
    parts, masked_end = [], -1
    for start, end in sorted(ranges):
        if start > masked_end:
            parts += [text[max(masked_end, 0) : start], MASK]
        masked_end = max(masked_end, end)
    return "".join(parts) + text[masked_end:]


def _get_printed_forms(secret: str) -> set[str]:
    """Return the representations that `secret` can have in a log, which is masked line by line."""
    if _BASE64.fullmatch(secret):  # the common case, and several times faster than quote()
        quoted = secret.replace("+", "%2B").replace("=", "%3D")
        return {secret, quoted, quoted.replace("/", "%2F")}
    quoted = quote(_encode_utf8(secret), safe="")
    forms = {secret, quoted, quoted.replace("%20", "+"), quoted.replace("%2F", "/")}
    forms.update(line.strip() for line in secret.splitlines())
    if not (secret.isascii() and secret.isprintable()) or any(character in secret for character in "\\'\""):
        for escaped in _get_escaped_forms(secret.strip()):
            # Escaped twice, as in the repr of JSON text or in JSON that holds a repr.
            double_escaped = escaped.replace("\\", "\\\\")
            forms |= {escaped, double_escaped}
            forms |= {double_escaped.replace("'", "\\'"), double_escaped.replace('"', '\\"')}
        forms.add(secret.replace("'", "'\"'\"'"))  # shlex.quote
    return {form for form in forms if len(form.strip()) >= MIN_SECRET_LENGTH}


def _get_escaped_forms(text: str) -> set[str]:
    # Whether repr escapes ' depends on the rest of the enclosing string. The added " forces it to.
    padded_text = text + '"'
    literals = {repr(padded_text)[1:-2], ascii(padded_text)[1:-2], repr(_encode_utf8(padded_text))[2:-2]}
    json_forms = {encode_basestring_ascii(text)[1:-1], encode_basestring(text)[1:-1]}
    return literals | {literal.replace("\\'", "'") for literal in literals} | json_forms


def _encode_utf8(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")  # restores a secret that was bytes
    except UnicodeEncodeError:
        return text.encode(errors="surrogatepass")
