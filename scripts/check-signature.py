#!/usr/bin/env python3
"""Checks the ad-hoc signature of a 64-bit Mach-O file as macOS would: each page has to match its hash.

    scripts/check-signature.py FILE
"""

import hashlib
import struct
import sys
from pathlib import Path

MACH_O_64 = 0xFEEDFACF
HEADER_SIZE = 32
CODE_SIGNATURE_COMMAND = 0x1D
CODE_DIRECTORY = 0xFADE0C02
AD_HOC = 2
SHA_256 = 2


def find_signature(data: bytes) -> int:
    """Returns the offset of the signature, which has to be the last thing in the file."""
    magic, _, _, _, commands = struct.unpack_from("<5I", data)
    if magic != MACH_O_64:
        sys.exit("this is not a 64-bit Mach-O file")
    position = HEADER_SIZE
    for _ in range(commands):
        kind, size, start, length = struct.unpack_from("<4I", data, position)
        if kind == CODE_SIGNATURE_COMMAND and start + length == len(data):
            return int(start)
        position += size
    sys.exit("the file does not end with a signature")


def check_pages(data: bytes, signature: int) -> int:
    """Returns how many pages the signature covers, if they all match."""
    (count,) = struct.unpack_from(">I", data, signature + 8)
    slots = dict(struct.unpack_from(">2I", data, signature + 12 + 8 * slot) for slot in range(count))
    directory = signature + slots[0]
    magic, _, _, flags, hashes, _, _, pages, end, width, kind, _, shift = struct.unpack_from(">9I4B", data, directory)
    if magic != CODE_DIRECTORY or not flags & AD_HOC or kind != SHA_256:
        sys.exit("the signature is not an ad-hoc one with SHA-256")
    if end != signature or pages << shift < end:
        sys.exit("the signature does not cover the whole file")
    for page in range(pages):
        stated = directory + hashes + page * width
        content = data[page << shift : min((page + 1) << shift, end)]
        if hashlib.sha256(content).digest() != data[stated : stated + width]:
            sys.exit(f"page {page} does not match its hash")
    return int(pages)


if __name__ == "__main__":
    binary = Path(sys.argv[1]).read_bytes()
    print(f"All {check_pages(binary, find_signature(binary))} pages of {sys.argv[1]} match its ad-hoc signature.")
