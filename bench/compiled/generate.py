#!/usr/bin/env python3
"""Writes one random program for `rwbench compiled`, in LLVM IR, OCaml and rwvm's language.

A function takes its place in a script, which names its objects and the function that it calls.
It reads the objects after that call, so they are the roots of its frame. It returns their numbers,
plus one for each of its frames, plus what the call returned. bench/compiled/serve.h has the script.
"""

import argparse
import math
import random
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

# How many functions in a hundred hold 0, 1, ... 8 references. The mean is 3.
REFERENCE_WEIGHTS = [14, 16, 17, 15, 13, 10, 7, 4, 4]
TIER_WEIGHTS = {"interp": 20, "baseline": 40, "opt": 40}
FLOOR_SIZE = len(REFERENCE_WEIGHTS)
UNUSUAL_SHARE = 0.03
FEWEST_FUNCTIONS, MOST_FUNCTIONS = 8, 100_000
# So many integers fill the argument registers of LLVM, and of OCaml on x86-64.
LEADING_INTEGERS = 10
PASSED_REFERENCES = 2


class Kind(Enum):
    PLAIN = auto()
    INTERIOR = auto()  # reads its first object through a derived pointer
    ALLOCA = auto()  # has a frame whose size is known only at run time
    ARGUMENTS = auto()  # passes its first references on the stack, to a helper that makes the call


class Function(NamedTuple):
    number: int
    kind: Kind
    references: int
    tier: str

    @property
    def all(self) -> range:
        """Its references, by their places in its floor of the script."""
        return range(1, self.references + 1)

    @property
    def passed(self) -> range:
        return self.all[: PASSED_REFERENCES if self.kind is Kind.ARGUMENTS else 0]

    @property
    def kept(self) -> range:
        return self.all[len(self.passed) :]


def choose_functions(seed: int, count: int) -> list[Function]:
    chance = random.Random(seed)
    kinds = [Kind.INTERIOR, Kind.ALLOCA, Kind.ARGUMENTS] * math.ceil(count * UNUSUAL_SHARE)
    kinds += [Kind.PLAIN] * (count - len(kinds))
    chance.shuffle(kinds)
    references = chance.choices(range(FLOOR_SIZE), REFERENCE_WEIGHTS, k=count)
    tiers = chance.choices(list(TIER_WEIGHTS), list(TIER_WEIGHTS.values()), k=count)
    fewest = {Kind.INTERIOR: 1, Kind.ARGUMENTS: PASSED_REFERENCES}
    return [
        Function(i, kind, max(references[i], fewest.get(kind, 0)), tiers[i])
        for i, kind in enumerate(kinds)
    ]


def each(pattern: str, numbers: Iterable[int]) -> str:
    return "".join(pattern.replace("#", str(number)) for number in numbers)


PADDING = range(1, LEADING_INTEGERS)

REFERENCE = "ptr addrspace(1)"
STRATEGY = 'gc "statepoint-example"'


def llvm_read_script(name: str, place: int) -> str:
    return f"""\
  %{name}.at = add i64 %at, {place}
  %{name}.entry = getelementptr i64, ptr @script, i64 %{name}.at
  %{name}.index = load i64, ptr %{name}.entry"""


LLVM_FIND_NEXT = f"""\
{llvm_read_script("next", FLOOR_SIZE)}
  %next.slot = getelementptr ptr, ptr @program_code, i64 %next.index
  %next = load ptr, ptr %next.slot"""


def llvm_return(references: range) -> Iterator[str]:
    total = "%sum"
    yield "  %sum = add i64 %above, 1"
    for i in references:
        yield f"  %number{i} = load i64, {REFERENCE} %r{i}"
        yield f"  %sum{i} = add i64 {total}, %number{i}"
        total = f"%sum{i}"
    yield f"  ret i64 {total}\n}}"


def llvm_helper(function: Function) -> Iterator[str]:
    """llc would copy the references out of the stack arguments and make the copies the roots. An
    alloca that only holds an argument shares its slot, so the statepoint names such allocas."""
    passed = function.passed
    parameters = f"i64 %at{each(', i64 %pad#', PADDING)}{each(f', {REFERENCE} %given#', passed)}"
    yield f"define internal i64 @helper{function.number}({parameters}) noinline {STRATEGY} {{"
    yield each(f"  %home# = alloca {REFERENCE}\n  store {REFERENCE} %given#, ptr %home#\n", passed)
    yield f"""\
{LLVM_FIND_NEXT}
  %call = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(
      i64 0, i32 0, ptr elementtype(i64 (i64)) %next, i32 1, i32 0, i64 %next.at, i32 0, i32 0)
      ["gc-live"({", ".join(f"ptr %home{i}" for i in passed)})]
  %above = call i64 @llvm.experimental.gc.result.i64(token %call)"""
    yield each(f"  %r# = load {REFERENCE}, ptr %home#\n", passed)
    yield from llvm_return(passed)


def llvm_function(function: Function) -> Iterator[str]:
    number, kind = function.number, function.kind
    passed = each(f", {REFERENCE} %r#", function.passed)
    if passed:
        yield from llvm_helper(function)
    yield f"define internal i64 @f{number}(i64 %at) {STRATEGY} {{"
    yield "  %objects = load ptr, ptr @program_objects"
    for i in function.all:
        name = "base" if kind is Kind.INTERIOR and i == 1 else f"r{i}"
        yield llvm_read_script(name, i)
        yield f"  %{name}.slot = getelementptr {REFERENCE}, ptr %objects, i64 %{name}.index"
        yield f"  %{name} = load {REFERENCE}, ptr %{name}.slot"
    if kind is Kind.ALLOCA:
        yield "  %extra = and i64 %at, 31\n  %size = add i64 %extra, 1"
        yield "  %scratch = alloca i8, i64 %size\n  store volatile i8 0, ptr %scratch"
    if kind is Kind.INTERIOR:
        # The compiler does not know the offset, so it cannot fold the two steps into none.
        yield "  %offset = load i64, ptr @interior_offset"
        yield f"  %interior = getelementptr i8, {REFERENCE} %base, i64 %offset"
    if passed:
        yield f"  %above = call i64 @helper{number}(i64 %at{each(', i64 #', PADDING)}{passed})"
    else:
        yield LLVM_FIND_NEXT
        yield "  %above = call i64 %next(i64 %next.at)"
    if kind is Kind.INTERIOR:
        yield f"  %r1 = getelementptr i8, {REFERENCE} %interior, i64 -4"
    yield from llvm_return(function.kept)


def llvm_program(functions: list[Function]) -> Iterator[str]:
    count = len(functions)
    yield f"""\
@script = external dso_local global [0 x i64]
@program_objects = external dso_local global ptr
@interior_offset = dso_local global i64 4
@program_code = dso_local constant [{count + 1} x ptr] [{each("ptr @f#, ", range(count))}ptr @top]
declare void @program_at_top()
define internal i64 @top(i64 %at) {STRATEGY} {{
  call void @program_at_top()
  ret i64 0
}}"""
    for function in functions:
        yield from llvm_function(function)


OCAML_NEXT_CALL = "functions.(script.(at + floor_size)) (at + floor_size)"


def ocaml_return(call: str, references: range) -> str:
    return f"    let above = {call} in\n    above + 1{each(' + r#.index', references)}"


def ocaml_helpers(functions: list[Function]) -> Iterator[str]:
    for function in functions:
        if passed := each(" r#", function.passed):
            yield f"let[@inline never] helper{function.number} at{each(' _', PADDING)}{passed} ="
            yield ocaml_return(OCAML_NEXT_CALL, function.passed)


def ocaml_definer(name: str, functions: list[Function]) -> Iterator[str]:
    """A function that puts these in the table. OCaml has neither interior pointers nor alloca, so
    those functions are plain ones here."""
    yield f"let[@inline never] {name} () ="
    for function in functions:
        passed = each(" r#", function.passed)
        helper = f"helper{function.number} at{each(' #', PADDING)}{passed}"
        yield f"  functions.({function.number}) <- (fun at ->"
        yield each("    let r# = objects.(script.(at + #)) in\n", function.all)
        yield ocaml_return(helper if passed else OCAML_NEXT_CALL, function.kept) + ");"
    yield "  ()"


def ocaml_program(functions: list[Function]) -> Iterator[str]:
    yield f"open Tower\nlet functions = function_table {len(functions)}"
    yield from ocaml_helpers(functions)
    # In groups, since the compiler is slow on one huge definition.
    group = 64
    for first in range(0, len(functions), group):
        yield from ocaml_definer("define", functions[first : first + group])
        yield "let () = define ()"
    roots = "; ".join(str(function.references) for function in functions)
    frames = "; ".join("2" if function.passed else "1" for function in functions)
    yield f"let program = {{ functions; roots = [| {roots} |]; frames = [| {frames} |] }}"


VM_NEXT_CALL = f"functions[script[at + {FLOOR_SIZE}]].run(at + {FLOOR_SIZE})"


def vm_program(functions: list[Function]) -> Iterator[str]:
    """What bench/compiled/driver.rw leaves undefined. The VM has no alloca."""
    for function in functions:
        number, tier, call = function.number, function.tier, VM_NEXT_CALL
        if function.passed:
            parameters = each(", pad#: int", PADDING) + each(", r#: [int]", function.passed)
            yield f"@{tier} fn helper{number}(at: int{parameters}): int {{"
            yield f"    return {call} + 1{each(' + r#[0]', function.passed)};\n}}"
            call = f"helper{number}(at{each(', #', PADDING)}{each(', r#', function.passed)})"
        yield f"record F{number}: Function {{\n  @{tier} fn run(at: int): int {{"
        yield each("    var r# = objects[script[at + #]];\n", function.all) + "    var above = 0;"
        # The loop has one lap, over which `opt` keeps derived pointers.
        statement = f"above = {call};"
        is_loop = function.kind is Kind.INTERIOR
        yield f"    for lap in r1 {{ {statement} }}" if is_loop else f"    {statement}"
        yield f"    return above + 1{each(' + r#[0]', function.kept)};\n  }}\n}}"
    yield f"@interp fn define_functions() {{\n    functions = new [Function]({len(functions) + 1});"
    yield each("    functions[#] = new F#;\n", range(len(functions))) + "}"


def c_table(functions: list[Function]) -> Iterator[str]:
    yield '#include "bench/compiled/serve.h"'
    yield f"const uint32_t program_function_count = {len(functions)};"
    yield "const program_function program_functions[] = {"
    for function in functions:
        frames, is_interior = 2 if function.passed else 1, function.kind is Kind.INTERIOR
        yield f"    {{{function.references}, {frames}, {int(is_interior)}}},"
    yield "};"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("functions", type=int)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    if not FEWEST_FUNCTIONS <= arguments.functions <= MOST_FUNCTIONS:
        parser.error(f"a program has {FEWEST_FUNCTIONS} to {MOST_FUNCTIONS} functions")
    functions = choose_functions(arguments.seed, arguments.functions)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, lines in {
        "program.ll": llvm_program(functions),
        "program.ml": ocaml_program(functions),
        "functions.rw": vm_program(functions),
        "table.c": c_table(functions),
    }.items():
        (arguments.folder / name).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
