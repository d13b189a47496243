"""Names for cached and unfinished work, made from what the work depends on."""

import xxhash


def digest(*values: object) -> str:
    return xxhash.xxh3_128_hexdigest(ascii(values).encode())
