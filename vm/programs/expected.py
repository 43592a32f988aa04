#!/usr/bin/env python3
"""Works out what each sample prints with no arguments, without the VM.

Writes NAME.out beside each NAME.rw. With --check, writes nothing and fails if a file differs.
Where there is a formula or a library routine for a result, it is used instead of the sample's
own algorithm.
"""

import argparse
import math
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from pathlib import Path

Lines = Iterator[str]


def show(*values: object, between: str = "") -> str:
    """Formats values as the language's print does."""

    def one(value: object) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return f"{value:.15g}" if isinstance(value, float) else str(value)

    return between.join(map(one, values))


def nodes(depth: int) -> int:
    """The size of a complete binary tree."""
    return (2 << depth) - 1


def any_values() -> Lines:
    integers = [-7, 2**62 - 1, 2**62, -(2**62) - 1]
    yield "nothing: null"
    yield from (f"int: {value}" for value in integers)
    yield from ["float: 2.5", "bool: true", "string: text", "pair: Pair"]
    # The list remembers the value from before each of the 40 rounds: 0 to 39.
    yield f"array total: {sum(integers) + 1 + 2 + sum(range(40))}"


def arithmetic() -> Lines:
    def comparisons(a: float, b: float) -> str:
        return show(a == b, a != b, a < b, a <= b, a > b, a >= b, between=" ")

    for a, b in [(7, 2), (-7, 2), (7, -2), (65, 65), (2**63 - 1, 3), (-(2**63), -1)]:
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        exact = [a + b, a - b, a * b, quotient, a - quotient * b, -a]
        exact += [a & b, a | b, a ^ b, a << b % 64, a >> b % 64]
        yield show(*((value + 2**63) % 2**64 - 2**63 for value in exact), between=" ")
        yield comparisons(a, b)
    for x, y in [(1.5, -0.25), (0.1, 0.1), (1e308, 1e-308), (math.nan, 1.0)]:
        yield show(x + y, x - y, x * y, x / y, -x, between=" ")
        yield comparisons(x, y)
    yield show(int(-2.9), int(1e18), float(2**63 - 1), between=" ")
    for bits in range(8):
        p, q, r = (bool(bits & mask) for mask in (1, 2, 4))
        yield show("a" if p else "abc" if q else "ab", " ", p or (q and not r))


def array_walk() -> Lines:
    yield f"sum: {49 * 50 * 99 // 6}"  # the squares up to 49
    yield "sum of nothing: 0"
    squares = [i * i for i in range(5)]
    total = sum(x * y + z for x in squares for y in (0, 4, 9) for z in squares if z <= x)
    yield f"products: {total}"


def binary_trees() -> Lines:
    yield f"stretch tree of depth 5 check: {nodes(5)}"
    for rounds, depth in [(16, 2), (4, 4)]:
        yield f"{rounds} trees of depth {depth} check: {rounds * nodes(depth)}"
    yield f"long lived tree of depth 4 check: {nodes(4)}"


def callback() -> Lines:
    for modulus in range(9, 1, -1):
        numbers = [(modulus + 1) * i * 37 % 101 for i in range(7, 12)]
        ordered = sorted((n % modulus, n) for n in numbers)
        yield f"by remainder of {modulus}: " + show(*(n for _, n in ordered), between=" ")


def dispatch() -> Lines:
    shapes = [
        ("shape", 0.0),
        ("square", 2.0**2),
        ("square", 2.5**2),
        ("frame around a frame around a tile", 5.0**2 - (3.0**2 - 1.0**2)),
        ("tile", 0.5**2),
    ]
    for name, area in shapes:
        yield show(name, ": ", area, ", square: ", name != "shape")
    yield "the hole: frame around a tile"
    # Areas grow with the square of the factor.
    yield show("scaled: ", sum(area for _, area in shapes) * sum(f * f for f in range(1, 13)))


def fibers() -> Lines:
    yield "after the last tree: null"
    totals = [n * (n + 1) * (2 * n + 1) // 6 for n in range(12)]  # of the squares up to n
    for i in range(0, 12, 3):
        yield "totals: " + show(*totals[i : i + 3], between=" ")
    primes = [n for n in range(2, 100) if all(n % d for d in range(2, n))]
    yield from (f"prime: {prime}" for prime in primes[:12])


def gcbench() -> Lines:
    yield f"stretch tree: {nodes(4)} nodes"
    trees = 2 * (2 * nodes(4) // nodes(2))
    yield f"{trees} trees of depth 2: {trees * nodes(2)} nodes"
    yield f"long lived tree: {nodes(2)} nodes"
    yield show("array[25] = ", 1 / 25)


def large_objects() -> Lines:
    seeds = [1, *range(10, 90, 10)]
    for i, (previous, seed) in enumerate(zip(seeds, seeds[1:])):
        yield f"cells[{i * 1250}] = {sum(range(seed, seed + 4)) + previous}, then null"


def locks() -> Lines:
    balances = [1000] * 3
    for teller in range(4):
        for turn in range(1, 12):
            balances[(teller + turn) % 3] -= teller + turn
            balances[teller * turn % 3] += teller + turn
    yield from (f"account {i}: {balance}" for i, balance in enumerate(balances))
    deposits = 4 * len(range(1, 11, 2))
    yield f"savings: {deposits} in {deposits} deposits"


def many_arguments() -> Lines:
    for n in range(3):
        boxes = sum((i + 1) * (n + i) for i in range(8))
        integers = sum(i * (10 * i + n) for i in range(1, 7))
        floats = sum((i + 1) * (n + i + 0.5) for i in range(10))
        yield show("boxes ", boxes, ", integers ", integers, ", floats ", floats)
        yield show("total ", boxes + integers + floats)
    digits = deque("12345678")
    digits.rotate(19)
    yield "".join(reversed(digits))


def mixed_stack() -> Lines:
    yield f"total {sum(price * 5 // 6 for price in (30, 12)) + 5} for 2 items"


def mutual_recursion() -> Lines:
    yield f"depth 600: {sum((level % 3 + 1) * (600 - level) for level in range(600))}"


def old_to_young() -> Lines:
    keys = [pow(48271, i + 1, 2**31 - 1) % 40 for i in range(120)]
    counts = Counter(keys).values()
    yield f"distinct keys: {len(counts)}, sum of squared counts: {sum(c * c for c in counts)}"
    digest = sum(key * 31**i for i, key in enumerate(reversed(keys)))
    yield f"queue digest: {digest % 1000003}"


def register_pressure() -> Lines:
    series = list(range(1, 9))
    for _ in range(40):
        series.append((series[-8] + series[-3] + 1) % 1000003)
    yield f"across calls: {sum((i + 1) * value for i, value in enumerate(series[-8:]))}"
    series = [1] * 12
    while series[-1] <= 100000:
        series.append(series[-12] + series[-2])
    yield f"across polls: {series[-12] + series[-1]}"


def strings() -> Lines:
    values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1]
    symbols = "M CM D CD C XC L XL X IX V IV I".split()
    for n in range(4, 4 + 349 * 12, 349):
        rest, text = n, ""
        for value, symbol in zip(values, symbols):
            times, rest = divmod(rest, value)
            text += symbol * times
        yield f"{n}\t{text}"
    quoted = '"naïve" → \\'
    yield f"{quoted} has {len(quoted.encode())} bytes"


def threads() -> Lines:
    for job in range(16):
        values = [job * i + 1 for i in range(7)]
        yield f"job {job}: {sum(values) + sum(value for value in values if value % 2 == 0)}"


def exceptions() -> Lines:
    def outcome(n: int) -> int:
        return 2 * n if n % 3 else -n

    yield f"sum {sum(outcome(n) for n in range(1, 21))}"
    for depth in range(6, -1, -2):
        yield f"failed at depth {depth}"
    yield "unlucky number"
    yield " ".join(str(outcome(n)) for n in range(2, 5))
    yield f"{20 + 1 + 3 + 1} passes"


def hot_swap() -> Lines:
    def rate(calls_made: int) -> int:
        return 1 if 150 < calls_made <= 180 else 10

    for calls in range(40, 201, 40):
        total = sum(n * rate(n) for n in range(calls))
        yield f"{total}, and one costs {rate(calls)}"


def speculation() -> Lines:
    total = 0
    for i in range(240):
        item = 1 << 62 if i == 200 else i
        total += (item % 7) * (3 if i >= 160 else 2) + item
        if i % 80 == 79:
            yield str(total)


SAMPLES: dict[str, Callable[[], Lines]] = {
    "any": any_values,
    "arithmetic": arithmetic,
    "array-walk": array_walk,
    "binary-trees": binary_trees,
    "callback": callback,
    "dispatch": dispatch,
    "exceptions": exceptions,
    "fibers": fibers,
    "gcbench": gcbench,
    "hot-swap": hot_swap,
    "large-objects": large_objects,
    "locks": locks,
    "many-arguments": many_arguments,
    "mixed-stack": mixed_stack,
    "mutual-recursion": mutual_recursion,
    "old-to-young": old_to_young,
    "register-pressure": register_pressure,
    "speculation": speculation,
    "strings": strings,
    "threads": threads,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare instead of writing")
    check = parser.parse_args().check
    folder = Path(__file__).parent
    faults = [
        f"{source}: {Path(__file__).name} has no calculation for it"
        for source in folder.glob("*.rw")
        if source.stem not in SAMPLES
    ]
    for name, calculate in SAMPLES.items():
        path = folder / f"{name}.out"
        expected = "".join(f"{line}\n" for line in calculate()).encode()
        if not check:
            path.write_bytes(expected)
        elif not path.exists() or path.read_bytes() != expected:
            faults.append(f"{path}: differs from its calculation")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
