/* Runs the call frame instructions of DWARF 5, section 6.4.2, and the extensions that compilers
 * use. */
#include "stackmaps/dwarf/cfi.h"

#include "base/bits.h"
#include "base/bytes.h"

enum {
    CFA_NOP = 0x00,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_VAL_OFFSET,
    CFA_VAL_OFFSET_SF,
    CFA_VAL_EXPRESSION,
    CFA_SET_RA_STATE = 0x2b,
    CFA_NEGATE_RA_STATE_WITH_PC,
    CFA_NEGATE_RA_STATE,
    CFA_GNU_ARGS_SIZE,
    /* These two have an operand in their low bits. cfi.h has the advances. */
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* From Arm's "DWARF for the Arm 64-bit Architecture". LLVM keeps its shadow call stack in x18. */
enum { RA_NOT_SIGNED, RA_SIGNED_WITH_SP, RA_SIGNED_WITH_PC };
enum { AARCH64_LINK = 30, AARCH64_SHADOW_STACK = 18, AARCH64_RA_SIGN_STATE = 34 };

static uint64_t take_number(rw_rows *rows)
{
    return rw_take_leb(&rows->in, false);
}

static int32_t as_offset(rw_rows *rows, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        rows->fault = "an offset is 2 GiB or more";
    return (int32_t)value;
}

static int32_t take_factored(rw_rows *rows, bool is_signed)
{
    return as_offset(rows, rw_take_leb(&rows->in, is_signed) * rows->fde->data_factor);
}

/* Runs an instruction that changes the column of `reg`. Its other operands have yet to be read. */
static void change_column(rw_rows *rows, uint64_t opcode, uint64_t reg)
{
    rw_column column = {RW_COLUMN_COMPUTED, 0};
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        column = (rw_column){RW_COLUMN_SAVED, take_factored(rows, opcode != CFA_OFFSET_EXTENDED)};
        break;
    case CFA_RESTORE_EXTENDED:
        column = rows->initial.columns[reg % RW_COLUMNS];
        break;
    case CFA_UNDEFINED:
        column.kind = RW_COLUMN_UNDEFINED;
        break;
    case CFA_SAME_VALUE:
        column.kind = RW_COLUMN_UNCHANGED;
        break;
    case CFA_REGISTER:
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        take_number(rows);
        break;
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        rw_take(&rows->in, take_number(rows));
        break;
    default:
        rows->fault = "an instruction is unknown";
    }
    if (reg < RW_COLUMNS) {
        rows->row.columns[reg] = column;
        rows->named[reg / 64] |= rw_bit((uint32_t)reg);
    }
    if (opcode == CFA_VAL_EXPRESSION && rows->fde->return_column == AARCH64_LINK)
        rows->is_unpatchable |= reg == AARCH64_SHADOW_STACK || reg == AARCH64_RA_SIGN_STATE;
}

static void record_signing(rw_rows *rows, uint64_t state)
{
    rows->has_signed |= state != RA_NOT_SIGNED;
    rows->is_unpatchable |= state > RA_SIGNED_WITH_SP;
}

static void change_cfa(rw_rows *rows, uint64_t opcode)
{
    rw_row *row = &rows->row;
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_REGISTER) {
        row->has_base = true;
        row->base_register = take_number(rows);
    }
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_OFFSET)
        row->base_offset = as_offset(rows, take_number(rows));
    if (opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_OFFSET_SF)
        row->base_offset = take_factored(rows, true);
    if (opcode == CFA_DEF_CFA_EXPRESSION) {
        row->has_base = false;
        rw_take(&rows->in, take_number(rows));
    }
}

static void change_state(rw_rows *rows, uint64_t opcode)
{
    if (rows->depth == (opcode == CFA_REMEMBER_STATE ? RW_MAX_REMEMBERED : 0))
        rows->fault = "too many rows are remembered, or too few";
    else if (opcode == CFA_REMEMBER_STATE)
        rows->remembered[rows->depth++] = rows->row;
    else
        rows->row = rows->remembered[--rows->depth];
}

/* Runs any instruction but an advance. */
static void run_instruction(rw_rows *rows)
{
    uint64_t opcode = rw_take_unsigned(&rows->in, 1), operand = opcode & RW_CFA_OPERAND_MASK;
    switch (opcode > RW_CFA_OPERAND_MASK ? opcode - operand : opcode) {
    case CFA_OFFSET:
        change_column(rows, CFA_OFFSET_EXTENDED, operand);
        break;
    case CFA_RESTORE:
        change_column(rows, CFA_RESTORE_EXTENDED, operand);
        break;
    case CFA_REMEMBER_STATE:
    case CFA_RESTORE_STATE:
        change_state(rows, opcode);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
    case CFA_DEF_CFA_EXPRESSION:
        change_cfa(rows, opcode);
        break;
    case CFA_GNU_ARGS_SIZE:
        take_number(rows);
        break;
    case CFA_NEGATE_RA_STATE:
    case CFA_NEGATE_RA_STATE_WITH_PC:
        record_signing(rows, opcode == CFA_NEGATE_RA_STATE ? RA_SIGNED_WITH_SP : RA_SIGNED_WITH_PC);
        break;
    case CFA_SET_RA_STATE:
        record_signing(rows, take_number(rows));
        take_number(rows); /* where the signing instruction is */
        break;
    case CFA_NOP:
        break;
    default:
        change_column(rows, opcode, take_number(rows));
        break;
    }
}

/* Runs instructions until one advances. Returns the number of bytes of code that the current row
 * covers, or 0 if the instructions have ended. */
static uint64_t run_to_advance(rw_rows *rows)
{
    const rw_bytes before = rows->in;
    uint64_t advance = 0;
    rows->changes = (rw_bytes){before.at, 0, false};
    while (advance == 0 && rows->in.left && !rows->fault) {
        if (rw_take_advance(&rows->in, &advance))
            advance *= rows->fde->code_factor;
        else
            run_instruction(rows);
        if (advance == 0)
            rows->changes.left = before.left - rows->in.left;
    }
    if (rows->in.overrun && !rows->fault)
        rows->fault = "an instruction is truncated";
    return advance;
}

void rw_rows_start(rw_rows *rows, const rw_fde *fde)
{
    rows->row = rows->initial = (rw_row){0};
    memset(rows->named, 0, sizeof rows->named);
    rows->start = rows->end = rows->depth = 0;
    rows->fault = NULL;
    rows->has_signed = rows->is_unpatchable = rows->is_built = rows->was_taken_down = false;
    rows->fde = fde;
    rows->in = fde->initial;
    if (run_to_advance(rows))
        rows->fault = "its CIE advances";
    rows->initial = rows->row;
    rows->in = fde->instructions;
}

bool rw_rows_next(rw_rows *rows)
{
    if (rows->end == rows->fde->size)
        return false;
    uint64_t advance = run_to_advance(rows);
    if (rows->fault)
        return false;
    rows->start = rows->end;
    rows->end = rw_row_end(rows->fde, rows->start, advance);
    if (!RW_ARCH_CALL_PUSHES) {
        bool is_built = rows->row.base_register != RW_ARCH_SP || rows->row.base_offset != 0;
        rows->was_taken_down |= rows->is_built && !is_built;
        rows->is_built = is_built;
    }
    return true;
}

bool rw_rows_are_exact(const rw_fde *fde)
{
    if (RW_ARCH_CALL_PUSHES)
        return true;
    rw_rows rows;
    rw_rows_start(&rows, fde);
    while (!rows.was_taken_down && rw_rows_next(&rows))
        continue;
    return rw_rows_were_exact(&rows);
}
