"""A backlog reads the same in any encoding, and a mark changes no other byte."""

import codecs
import random

import pytest

from treadle.core.errors import TreadleError
from treadle.sources import open_source
from treadle.system.encoding import decode

UNICODE = ["utf_8", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
WESTERN = [
    "- [ ] A",
    "- [ ] ÉÉ",
    "- [ ] À É Î",
    "- [ ] Rename „Gruß“\n",
    "- [ ] Größe ändern\n- [ ] Mach es groß…\n",
    "- [ ] Ajouter «\xa0café\xa0»\n",
    "# €5 fee\n\nStatus: open\n",
    "- [ ] Café\r- [ ] Größe\r\n- [ ] It’s\n",
    "- [ ] Øl på båt\n" * 300,
    "# coding: latin-1\n- [ ] Añadir\n",
    "- [ ] a \x1b[31mred\n",
    "- [ ] Add the export page\n" * 5000 + "- [ ] Café\n",
]
OTHER = ["- [ ] Добавить вход\n", "- [ ] 添加登录页面\n", "- [ ] 🚀 Ship ✅\n"]


def short(value):
    return ascii(value[:24])


@pytest.mark.parametrize("text", WESTERN + OTHER, ids=short)
def test_unicode_is_read_in_every_form_with_or_without_a_bom(text):
    for encoding in UNICODE:
        for bom in ("", "\ufeff"):
            raw = (bom + text).encode(encoding)
            decoded = decode(raw, "a.md")
            assert (decoded.text, decoded.encoding, decoded.to_bytes()) == (text, encoding, raw)


@pytest.mark.parametrize("text", WESTERN, ids=short)
def test_windows_1252_is_read(text):
    decoded = decode(text.encode("cp1252"), "a.md")
    assert (decoded.text, decoded.to_bytes()) == (text, text.encode("cp1252"))
    assert decoded.encoding == ("utf_8" if text.isascii() else "cp1252")


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"", ""),
        (codecs.BOM_UTF8, ""),
        (codecs.BOM_UTF16_BE, ""),
        ("添加".encode("utf_16"), "添加"),
        (b"It\x92s", "It’s"),
    ],
    ids=short,
)
def test_tiny_files_are_read(raw, text):
    decoded = decode(raw, "a.md")
    assert (decoded.text, decoded.to_bytes()) == (text, raw)


@pytest.mark.parametrize(
    "raw",
    [
        b"- [ ] One\n- [ ] Two\0\n\n",
        b"- [ ] One\n" + b"\0" * 100,
        b"\x00\x01\x02\xff" * 50,
        b"\0" + random.Random(1).randbytes(999),
        "- [ ] One\n".encode("utf_16")[:-1],
        b"- [ ] Not \x81 in Windows-1252\n",
    ],
    ids=["zero", "padded", "pattern", "random", "cut-short", "undefined-byte"],
)
def test_binary_or_damaged_content_is_refused_with_its_name_and_a_remedy(raw):
    with pytest.raises(TreadleError, match=r"a\.md:\d+: .*binary.*\n.*UTF-8"):
        decode(raw, "a.md")


@pytest.mark.parametrize("bom", ["", "\ufeff"], ids=["no-bom", "bom"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_a_mark_is_written_in_the_encoding_and_line_ends_of_the_file(tmp_path, encoding, bom):
    text = bom + "# Café\r\n\r\nMixed\rline ends\n"
    (tmp_path / "1.md").write_bytes(text.encode(encoding))
    open_source(".", tmp_path, tmp_path).mark("1", "done")
    marked = text.replace("Café", "Café\r\n\r\nStatus: done")
    assert (tmp_path / "1.md").read_bytes() == marked.encode(encoding)


@pytest.mark.parametrize("first", ["Café", "\ufeffone", "追加する"])
def test_utf_8_with_a_stray_byte_is_refused_at_its_line_instead_of_being_misread(first):
    with pytest.raises(TreadleError, match=r"a\.md:2: .*mixes encodings"):
        decode(f"{first}\n".encode() + b"say \x93hi\x94\n", "a.md")


@pytest.mark.parametrize(
    "word", ["café.py", "Łukasz", "fișier", "Sửa", "10 μs", "a — b", "вход", "追加", "✅", "🚀"]
)
@pytest.mark.parametrize("stray", [b"it\x92s", b"say \x93hi\x94"])
def test_stray_bytes_on_the_same_line_as_utf_8_are_refused_too(word, stray):
    with pytest.raises(TreadleError, match=r"a\.md:1: .*mixes encodings"):
        decode(f"Fix {word}, ".encode() + stray, "a.md")
