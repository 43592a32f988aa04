#!/usr/bin/env python3
"""Writes one unit of the programs of `rwbench startup`, in LLVM IR and in OCaml.

The unit's functions are those of bench/compiled/generate.py, and it has exactly the given number of
calls in both languages. A program is one or more copies of it. Each run calls the first few
functions once, with a collection on top of them.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent))
from compiled import generate as shapes  # noqa: E402

SEED = 1
CALLED = 8
GROUP = 64


def choose_functions(calls: int) -> list[shapes.Function]:
    """Each function has one call, and so has each helper and the top function."""
    for count in range(int(calls / (1 + shapes.UNUSUAL_SHARE)) - 2, calls):
        functions = shapes.choose_functions(SEED, count)
        if count + sum(bool(each.passed) for each in functions) + 1 == calls:
            return functions
    sys.exit(f"no program has exactly {calls} calls; ask for one more")


def script(functions: list[shapes.Function]) -> list[int]:
    """Reference i of every function is object i."""
    floors = [[number, *range(1, shapes.FLOOR_SIZE)] for number in range(CALLED)]
    return [*(word for floor in floors for word in floor), len(functions)]


def frames(functions: list[shapes.Function]) -> int:
    return sum(2 if each.passed else 1 for each in functions[:CALLED])


def checksum(functions: list[shapes.Function]) -> int:
    return frames(functions) + sum(sum(each.all) for each in functions[:CALLED])


def c_script(functions: list[shapes.Function]) -> Iterator[str]:
    yield '#include "bench/startup/host.h"'
    yield f"const uint64_t script[] = {{{', '.join(map(str, script(functions)))}}};"
    yield f"const uint64_t script_frames = {frames(functions)};"
    yield f"const uint64_t script_checksum = {checksum(functions)};"


def ocaml_script(functions: list[shapes.Function]) -> Iterator[str]:
    """A run fills in only the start of the table, so the top function's number is moved there."""
    words = [*script(functions)[:-1], GROUP]
    yield f"""\
type obj = {{ mutable index : int }}
let floor_size = {shapes.FLOOR_SIZE}
let script = [| {"; ".join(map(str, words))} |]
let checksum = {checksum(functions)}
let objects = [| {"; ".join(["{ index = 0 }"] * shapes.FLOOR_SIZE)} |]
let functions : (int -> int) array = [| {"; ".join(["succ"] * (GROUP + 1))} |]
let at_top = ref (fun () -> ())"""


def ocaml_unit(functions: list[shapes.Function]) -> Iterator[str]:
    """Only `define0` is ever called, since llc's table of functions needs no code to fill it."""
    yield "open Script\nlet top _ = !at_top (); 0"
    yield from shapes.ocaml_helpers(functions)
    for first in range(0, len(functions), GROUP):
        yield from shapes.ocaml_definer(f"define{first}", functions[first : first + GROUP])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", type=int)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if arguments.calls < 2 * GROUP:
        parser.error(f"a unit has at least {2 * GROUP} calls")
    functions = choose_functions(arguments.calls)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, lines in {
        "unit.ll": shapes.llvm_program(functions),
        "script.c": c_script(functions),
        "unit1.ml": ocaml_unit(functions),
        "script.ml": ocaml_script(functions),
    }.items():
        (arguments.folder / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
