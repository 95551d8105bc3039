import gzip

import pytest

from crossbiome import InputError
from crossbiome.io.fasta import fasta_text, read_fasta
from crossbiome.io.files import InputFile


def read(content):
    return list(read_fasta(InputFile.holding("x.fa", content)))


@pytest.mark.parametrize(
    "change",
    [bytes, gzip.compress, lambda c: b"\xef\xbb\xbf" + c.replace(b"\n", b" \r\n\r\n"), bytes.strip],
)
def test_sequences_come_back_however_the_file_was_saved(change):
    records = [("a one", "ACGT" * 50), ("b", "GG")]
    assert read(change("".join(fasta_text(*own) for own in records).encode())) == records


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"@read\nACGT\n", "line 1 should begin"), (b"\n", "no sequence"), (b">\nAC\n", "no name")],
)
def test_other_files_are_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)
