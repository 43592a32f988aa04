/* Interprets DWARF call frame information (CFI): runs an FDE's instructions once, forwards, and
 * yields its unwind rows. Works for any processor, and is safe on any bytes.
 *
 *     rw_rows_start(&rows, fde);
 *     while (rw_rows_next(&rows))
 *         use(rows.start, rows.end, &rows.row);
 *     if (rows.fault) ...
 */
#pragma once

#include "arch/arch.h"
#include "stackmaps/dwarf/eh_frame.h"

enum {
    RW_COLUMNS = 96, /* by DWARF number; no register above these can be a root or a base */
    RW_COLUMN_WORDS = (RW_COLUMNS + 63) / 64,
    RW_MAX_REMEMBERED = 8, /* compilers remember one row at a time */
};

/* Where the caller's value of a register is. */
typedef enum rw_column_kind {
    RW_COLUMN_UNCHANGED,
    RW_COLUMN_SAVED, /* at `offset` from the CFA */
    RW_COLUMN_UNDEFINED,
    RW_COLUMN_COMPUTED, /* in another register, or given by an expression */
} rw_column_kind;

typedef struct rw_column {
    rw_column_kind kind;
    int32_t offset;
} rw_column;

typedef struct rw_row {
    bool has_base; /* the CFA is a register plus an offset, not an expression */
    uint64_t base_register;
    int32_t base_offset;
    rw_column columns[RW_COLUMNS];
} rw_row;

typedef struct rw_rows {
    rw_row row;
    uint64_t start, end; /* where the row holds, in bytes from the start of the function */
    const char *fault;   /* why the rows ended early, or NULL */
    /* These two are true if they hold of the return address in this row or any earlier one. */
    bool has_signed;
    bool is_unpatchable; /* signed with the pc, or kept on a shadow stack */
    /* A bitmap of the columns that an instruction has named so far. The others are unchanged. */
    uint64_t named[RW_COLUMN_WORDS];
    /* The instructions that made this row from the one before, without the advance that ends it. */
    rw_bytes changes;
    /* The rest is private. */
    bool is_built, was_taken_down; /* the frame in this row, and by this row or an earlier one */
    const rw_fde *fde;
    rw_bytes in;
    uint32_t depth;
    rw_row initial, remembered[RW_MAX_REMEMBERED];
} rw_rows;

/* The column of `reg`. An epilogue's rows may still list a register as saved after it has been
 * popped, and this function gives such a register as unchanged. The `kept` bytes below the stack
 * pointer still count as part of the frame. */
static inline rw_column rw_row_column(const rw_row *row, uint64_t reg, int32_t kept)
{
    if (reg >= RW_COLUMNS)
        return (rw_column){RW_COLUMN_UNDEFINED, 0};
    rw_column column = row->columns[reg];
    bool is_popped = column.kind == RW_COLUMN_SAVED && row->base_register == RW_ARCH_SP &&
                     (int64_t)row->base_offset + column.offset < -kept;
    return is_popped ? (rw_column){RW_COLUMN_UNCHANGED, 0} : column;
}

enum { RW_CFA_ADVANCE_LOC1 = 0x02, RW_CFA_ADVANCE_LOC2, RW_CFA_ADVANCE_LOC4 };
enum { RW_CFA_ADVANCE_LOC = 0x40, RW_CFA_OPERAND_MASK = 0x3f };

/* If the next instruction is an advance, takes it and sets `*delta`, in units of the code factor.
 */
static inline bool rw_take_advance(rw_bytes *in, uint64_t *delta)
{
    const uint8_t opcode = in->left ? *in->at : 0;
    if ((opcode & ~RW_CFA_OPERAND_MASK) == RW_CFA_ADVANCE_LOC) {
        *delta = rw_take_unsigned(in, 1) & RW_CFA_OPERAND_MASK;
        return true;
    }
    if (opcode < RW_CFA_ADVANCE_LOC1 || opcode > RW_CFA_ADVANCE_LOC4)
        return false;
    rw_take_unsigned(in, 1);
    *delta = opcode == RW_CFA_ADVANCE_LOC1   ? rw_take_unsigned(in, 1)
             : opcode == RW_CFA_ADVANCE_LOC2 ? rw_take_unsigned(in, 2)
                                             : rw_take_unsigned(in, 4);
    return true;
}

/* Where a row ends that begins at `start`. An `advance` of 0 stands for the end of the
 * instructions. */
static inline uint64_t rw_row_end(const rw_fde *fde, uint64_t start, uint64_t advance)
{
    return advance && advance < fde->size - start ? start + advance : fde->size;
}

/* `fde` must outlive the rows. */
void rw_rows_start(rw_rows *rows, const rw_fde *fde);

/* Moves to the next row. Rows are never empty, and leave no gaps. Returns false after the last row,
 * or at a fault. */
bool rw_rows_next(rw_rows *rows);

/* Whether the FDE, which is for this processor, describes every instruction rather than only the
 * calls. Without `uwtable`, LLVM emits no rows for AArch64 epilogues. That shows as a frame that is
 * built and never taken down. */
bool rw_rows_are_exact(const rw_fde *fde);

/* The same answer, if the current row is the last. */
static inline bool rw_rows_were_exact(const rw_rows *rows)
{
    return RW_ARCH_CALL_PUSHES != 0 || rows->was_taken_down || !rows->is_built;
}
