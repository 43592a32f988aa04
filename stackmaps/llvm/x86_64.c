/* Recognises x86-64 instructions, by the opcode maps in volume 2 of Intel's manual. */
#include "base/bytes.h"
#include "stackmaps/llvm/machine_code.h"

#include <string.h>

enum { MAX_LENGTH = 15, DIRECT_CALL = 0xe8, DIRECT_CALL_LENGTH = 5, INDIRECT = 0xff, WORD = 8 };

/* What follows each opcode, in rows of 16:
 *
 *     .  nothing      m  a ModRM operand       p  this is a prefix     x  this begins an escape
 *     b  1 byte       B  m, then b             w  2 bytes              e  3 bytes
 *     z  4 bytes, or 2 under the prefix 66     Z  m, then z            d  4 bytes
 *     v  z, or 8 bytes under REX.W             a  an address           t, T  m; for test, B, Z */
static const char one_byte_map[] = "mmmmbz..mmmmbz.x"
                                   "mmmmbz..mmmmbz.."
                                   "mmmmbzp.mmmmbzp."
                                   "mmmmbzp.mmmmbzp."
                                   "pppppppppppppppp"
                                   "................"
                                   "..xmppppzZbB...."
                                   "bbbbbbbbbbbbbbbb"
                                   "BZ.Bmmmmmmmmmmmm"
                                   "................"
                                   "aaaa....bz......"
                                   "bbbbbbbbvvvvvvvv"
                                   "BBw.xxBZe.w..b.."
                                   "mmmm....mmmmmmmm"
                                   "bbbbbbbbdd.b...."
                                   "p.pp..tT......mm";
static const char two_byte_map[] = "mmmm.........m.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmm....mmmmmmmm"
                                   "........x.x....."
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.mmmmmmmm"
                                   "dddddddddddddddd"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBm.....mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

/* One instruction, while it is being read. */
typedef struct instruction {
    rw_machine_code *code;
    uint64_t next;
    bool is_16_bit, is_64_bit, has_short_address;
    uint8_t opcode; /* its first byte after the prefixes */
    uint8_t modrm;
} instruction;

static uint8_t take_byte(instruction *in)
{
    return (uint8_t)rw_read_code(in->code, in->next++, 1);
}

static void take_prefixes(instruction *in)
{
    in->opcode = take_byte(in);
    for (int count = 1; count < MAX_LENGTH && one_byte_map[in->opcode] == 'p'; count++) {
        in->is_16_bit |= in->opcode == 0x66;
        in->has_short_address |= in->opcode == 0x67;
        in->is_64_bit = (in->opcode & 0xf8) == 0x48;
        in->opcode = take_byte(in);
    }
}

/* Takes the rest of an opcode that began with 0f, VEX or EVEX. Returns the letter for its
 * operands. */
static char take_escape(instruction *in)
{
    enum { ESCAPE = 0x0f, EVEX = 0x62, LONG_VEX = 0xc4, MAP_0F = 1, MAP_0F3A = 3 };
    uint8_t second = take_byte(in);
    if (in->opcode == ESCAPE && two_byte_map[second] != 'x')
        return two_byte_map[second];
    if (in->opcode == ESCAPE) {
        take_byte(in);
        return second == 0x3a ? 'B' : 'm';
    }
    int map = in->opcode == EVEX || in->opcode == LONG_VEX ? second & 7 : MAP_0F;
    in->next += in->opcode == EVEX ? 2 : in->opcode == LONG_VEX;
    uint8_t last = take_byte(in);
    if (map == MAP_0F)
        return two_byte_map[last];
    return map == MAP_0F3A ? 'B' : 'm';
}

static void take_operand(instruction *in)
{
    enum { HAS_SIB = 4, NO_BASE = 5, IN_REGISTER = 3 };
    in->modrm = take_byte(in);
    int mode = in->modrm >> 6, base = in->modrm & 7;
    if (mode != IN_REGISTER && base == HAS_SIB)
        base = take_byte(in) & 7;
    in->next += mode == 1 ? 1 : mode == 2 || (mode == 0 && base == NO_BASE) ? 4 : 0;
}

static int extension_of(uint8_t modrm)
{
    return modrm >> 3 & 7;
}

static uint32_t immediate_size(const instruction *in, char form)
{
    uint8_t sized = in->is_16_bit && !in->is_64_bit ? 2 : 4;
    bool is_test = extension_of(in->modrm) < 2;
    const uint8_t sizes['z' + 1] = {['b'] = 1,
                                    ['B'] = 1,
                                    ['w'] = 2,
                                    ['e'] = 3,
                                    ['d'] = 4,
                                    ['z'] = sized,
                                    ['Z'] = sized,
                                    ['v'] = in->is_64_bit ? 8 : sized,
                                    ['a'] = in->has_short_address ? 4 : 8,
                                    ['t'] = is_test,
                                    ['T'] = is_test ? sized : 0};
    return sizes[(uint8_t)form];
}

static instruction decode(rw_machine_code *code, uint64_t address)
{
    instruction in = {code, .next = address};
    take_prefixes(&in);
    char form = one_byte_map[in.opcode];
    if (form == 'x')
        form = take_escape(&in);
    if (strchr("mBZtT", form))
        take_operand(&in);
    in.next += immediate_size(&in, form);
    return in;
}

uint32_t rw_x86_64_length(rw_machine_code *code, uint64_t address)
{
    return rw_has_code(code, address) ? (uint32_t)(decode(code, address).next - address) : 0;
}

/* The signed immediate that runs from byte `offset` to the end of an instruction of `length`
 * bytes. */
static int64_t number_at(rw_machine_code *code, uint64_t address, uint32_t offset, uint64_t length)
{
    uint32_t size = length - offset == 1 ? 1 : 4;
    return (int64_t)rw_sign_extend(rw_read_code(code, address + offset, size), 8 * (size_t)size);
}

/* LLVM may merge the room for the first call's arguments into that for the locals. */
static void lower_stack(rw_stack_trace *trace, int64_t size)
{
    if (trace->has_locals)
        trace->argument_size += size;
    else
        trace->argument_size = (int64_t)((uint64_t)size % trace->alignment);
    trace->has_locals = true;
}

static bool is_push(const instruction *in)
{
    return (in->opcode & 0xf8) == 0x50 || in->opcode == 0x68 || in->opcode == 0x6a ||
           in->opcode == 0x9c || (in->opcode == INDIRECT && extension_of(in->modrm) == 6);
}

static bool is_pop(const instruction *in)
{
    return (in->opcode & 0xf8) == 0x58 || in->opcode == 0x9d;
}

/* Whether the instruction is a jump or a return. A call's arguments never stay on the stack from
 * one basic block to the next. */
static bool ends_block(const instruction *in)
{
    return in->opcode == 0xe9 || in->opcode == 0xeb || in->opcode == 0xc3 || in->opcode == 0xc2 ||
           (in->opcode == INDIRECT && extension_of(in->modrm) == 4);
}

static void trace_instruction(rw_stack_trace *trace, const instruction *in)
{
    /* The first three bytes of each instruction. One with an immediate may have the opcode 81
     * instead of 83. */
    enum { AND_RSP = 0xe48348, SUB_RSP = 0xec8348, ADD_RSP = 0xc48348, SHORT_IMMEDIATE = 0x200 };
    enum { RSP_TO_RBX = 0xe38948, RBP_TO_RSP = 0xec8948, TO_RSP = 0xc48948, SOURCE = 0x380004 };
    uint64_t length = in->next - trace->at, head = rw_read_code(in->code, trace->at, 3);
    int64_t number = number_at(in->code, trace->at, 3, length);
    /* lea rsp, [rsp + n] */
    bool is_lea = (rw_read_code(in->code, trace->at, 4) & 0xff3fffff) == 0x24248d48;
    if ((head | SHORT_IMMEDIATE) == AND_RSP && !trace->alignment)
        trace->alignment = (uint64_t)-number;
    if (!trace->alignment)
        return;
    if ((head | SHORT_IMMEDIATE) == SUB_RSP)
        lower_stack(trace, number);
    else if ((head | SHORT_IMMEDIATE) == ADD_RSP)
        lower_stack(trace, -number);
    else if (is_lea)
        lower_stack(trace, -number_at(in->code, trace->at, 4, length));
    trace->argument_size += is_push(in) ? WORD : is_pop(in) ? -WORD : 0;
    trace->has_pushed |= is_push(in);
    trace->has_locals |= is_push(in);
    trace->sets_base_pointer |= head == RSP_TO_RBX;
    trace->grows |= (head & ~(uint64_t)SOURCE) == TO_RSP && head != RBP_TO_RSP;
    if (ends_block(in))
        trace->argument_size = 0;
}

void rw_x86_64_trace(rw_machine_code *code, rw_stack_trace *trace, uint64_t end)
{
    while (trace->at < end && rw_has_code(code, trace->at)) {
        instruction in = decode(code, trace->at);
        trace_instruction(trace, &in);
        trace->at = in.next;
    }
}

static rw_prologue read_prologue(rw_machine_code *code, uint64_t start, uint64_t end)
{
    const uint64_t tag_and_push = 0x553cedba0f48; /* bts rbp, 60; push rbp */
    const uint8_t push = 0x55;
    for (uint64_t at = start; at < end && rw_has_code(code, at);) {
        const uint8_t *from = code->piece.at + (at - code->start);
        size_t left = code->piece.left - (at - code->start);
        left = left < end - at ? left : end - at;
        const uint8_t *found = memchr(from, push, left);
        at += found ? (size_t)(found - from) + 1 : left;
        if (found && rw_read_code(code, at - 6, 6) == tag_and_push)
            return (rw_prologue){.tags_frame_pointer = true};
    }
    return (rw_prologue){0};
}

/* Code cannot be decoded backwards, so this tries each place where the instruction could begin. */
static bool may_follow_call(rw_machine_code *code, uint64_t address)
{
    for (uint32_t length = 1; length <= MAX_LENGTH; length++) {
        instruction in = decode(code, address - length);
        bool is_call =
            in.opcode == DIRECT_CALL || (in.opcode == INDIRECT && extension_of(in.modrm) == 2);
        bool is_nop = in.opcode == 0x90 || rw_read_code(code, address - length, 2) == 0x1f0f;
        if (in.next == address && (is_call || is_nop))
            return true;
    }
    return false;
}

static uint64_t callee(rw_machine_code *code, uint64_t address)
{
    uint64_t call = address - DIRECT_CALL_LENGTH;
    if (rw_read_code(code, call, 1) != DIRECT_CALL)
        return 0;
    return address + (uint64_t)number_at(code, call, 1, DIRECT_CALL_LENGTH);
}

const rw_decoder rw_x86_64_decoder = {read_prologue, may_follow_call, callee};
