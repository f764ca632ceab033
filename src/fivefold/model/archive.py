"""The container: an uncompressed zip whose `.npy` members are aligned, so that arrays are mapped instead of copied."""

import io
import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

MANIFEST = "model.json"

_ALIGNMENT = 64  # an .npy header is itself a multiple of this long
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and of the extra fields
_ZIP64_FIELD_SIZE = 20
_PADDING_FIELD = struct.Struct("<HH")  # a tag, and the length of what follows
_PADDING_TAG = 0xD935  # the one that Android's zipalign uses


def write_archive(file: BinaryIO, manifest: bytes, arrays: Mapping[str, NDArray[Any]]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
        for name, array in arrays.items():
            member = zipfile.ZipInfo(name)
            start = archive.start_dir + _LOCAL_HEADER.size + len(name) + _PADDING_FIELD.size + _ZIP64_FIELD_SIZE
            padding = -start % _ALIGNMENT
            member.extra = _PADDING_FIELD.pack(_PADDING_TAG, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                npy.write_array(stream, array, allow_pickle=False)


class Archive:
    """Its arrays stay valid after the file is closed or replaced, and writing to them does not change the file."""

    def __init__(self, file: BinaryIO) -> None:
        with zipfile.ZipFile(file) as archive:
            self._members = {member.filename: member for member in archive.infolist()}
        self._map = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))

    def read(self, name: str) -> memoryview:
        if name not in self._members:
            raise ValueError(f"it lacks {name!r}")
        member = self._members[name]
        if member.compress_type != zipfile.ZIP_STORED:
            raise ValueError(f"{name!r} has been compressed")
        start = member.header_offset + _LOCAL_HEADER.size
        start += sum(_LOCAL_HEADER.unpack_from(self._map, member.header_offset))
        content = self._map[start : start + member.file_size]
        if zlib.crc32(content) != member.CRC:
            raise ValueError(f"{name!r} fails its checksum")
        return content

    def array(self, name: str) -> NDArray[Any]:
        content = self.read(name)
        header = io.BytesIO(content[:16384])
        read_header = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}[npy.read_magic(header)]
        shape, fortran_order, dtype = read_header(header)
        array = np.frombuffer(content, dtype, math.prod(shape), header.tell())  # refuses objects and short data
        return np.require(array.reshape(shape, order="F" if fortran_order else "C"), requirements="A")
