"""Seeded mutations of valid files, for fuzz tests."""

import random

# Separators, quotes, and the bytes at which varints and UTF-8 sequences change length.
SPECIAL_BYTES = b',;\t\n\r"\\/-.019[]{}\x00\x7f\x80\xff'


def generate_mutations(data, count, seed=0):
    """Yield `count` copies of `data`, each with one or two byte ranges replaced."""
    rng = random.Random(seed)
    for _ in range(count):
        mutated = bytearray(data)
        for _ in range(rng.choice([1, 1, 2])):
            start = rng.randrange(len(mutated) + 1)
            removed_count = rng.choice([0, 1, 1, 1, 1, 4, len(data)])
            byte = rng.choice(SPECIAL_BYTES) if rng.random() < 0.7 else rng.randrange(256)
            mutated[start : start + removed_count] = [byte] * rng.choice([0, 1, 1, 1, 1, 9, 300])
        yield bytes(mutated)
