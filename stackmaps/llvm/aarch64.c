/* Recognises AArch64 instructions, by the encodings in the Arm Architecture Reference Manual. */
#include "base/bytes.h"
#include "stackmaps/llvm/machine_code.h"

enum { INSTRUCTION = 4 };

#define TAG_FRAME_POINTER 0xb24403bdU /* orr x29, x29, #1 << 60 */
#define SET_BASE_POINTER 0x910003f3U  /* mov x19, sp */
#define PACM 0xd50324ffU              /* makes the next paciasp or pacibsp use the pc */
#define PACIASPPC 0xdac1a3feU
#define PACIBSPPC 0xdac1a7feU
#define NOP 0xd503201fU

static uint32_t instruction_at(rw_machine_code *code, uint64_t address)
{
    return (uint32_t)rw_read_code(code, address, INSTRUCTION);
}

/* add x29, sp, #n */
static bool sets_frame_pointer(uint32_t word)
{
    return (word & 0xff8003ff) == 0x910003fd;
}

/* addvl or addsvl, from sp, by a negative number of vectors */
static bool makes_scalable_room(uint32_t word)
{
    return (word & 0xfffff400) == 0x043f5400;
}

/* and sp, xn, #mask */
static bool realigns(uint32_t word)
{
    return (word & 0xff80001f) == 0x9200001f;
}

/* Returns n if the instruction is `sub sp, sp, #n`, and otherwise 0. */
static uint64_t fixed_room(uint32_t word)
{
    if ((word & 0xff8003ff) != 0xd10003ff)
        return 0;
    return (uint64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
}

static rw_prologue read_prologue(rw_machine_code *code, uint64_t start, uint64_t end)
{
    rw_prologue found = {0};
    bool is_realigned = false;
    for (uint64_t at = start; end - at >= INSTRUCTION && rw_has_code(code, at); at += INSTRUCTION) {
        uint32_t word = instruction_at(code, at);
        if (word == SET_BASE_POINTER)
            break;
        found.tags_frame_pointer |= word == TAG_FRAME_POINTER;
        found.signs_with_pc |= word == PACM || word == PACIASPPC || word == PACIBSPPC;
        found.has_scalable_area |= makes_scalable_room(word);
        found.local_size = sets_frame_pointer(word) ? 0 : found.local_size + fixed_room(word);
        is_realigned |= realigns(word);
    }
    found.has_scalable_area &= !is_realigned;
    return found;
}

static bool is_direct_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000;
}

/* The linker turns a call to a missing weak function into a nop, or a branch to what follows. */
static bool may_follow_call(rw_machine_code *code, uint64_t address)
{
    uint32_t word = instruction_at(code, address - INSTRUCTION);
    bool is_indirect_call = (word & 0xfefff000) == 0xd63f0000; /* blr, and its signed forms */
    return is_direct_call(word) || is_indirect_call || word == NOP || word == 0x14000001;
}

static uint64_t callee(rw_machine_code *code, uint64_t address)
{
    uint64_t call = address - INSTRUCTION;
    uint32_t word = instruction_at(code, call);
    return is_direct_call(word) ? call + INSTRUCTION * rw_sign_extend(word & 0x3ffffff, 26) : 0;
}

const rw_decoder rw_aarch64_decoder = {read_prologue, may_follow_call, callee};
