"""What can be saved of a piece whose end is missing, as on a card that lost power after it had reported a write."""

import io
import struct
import zipfile
from tokenize import TokenError

import numpy as np

from spanwatch_models.arrays import Array

ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the member's name and of its extra field


def rows_before_the_tear(content: bytes) -> tuple[Array, int] | None:
    """The whole rows of samples that are left, and how many there were. None if the damage is of another kind."""
    if zipfile.is_zipfile(io.BytesIO(content)):  # its end is there, so the fault may lie anywhere
        return None
    file = io.BytesIO(content.rstrip(b"\0"))  # a block that was never written reads as zeros
    try:
        name_bytes, extra_bytes = ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))
        if file.read(name_bytes) != b"samples.npy":
            return None
        file.seek(extra_bytes, io.SEEK_CUR)
        np.lib.format.read_magic(file)
        (written, channels), _, dtype = np.lib.format.read_array_header_1_0(file)
        values = file.read()
        whole = min(written, len(values) // (channels * dtype.itemsize))
        return np.frombuffer(values, dtype, whole * channels).reshape(whole, channels), written
    except (struct.error, ValueError, TokenError, ZeroDivisionError):
        return None
