/* Runs an FDE's instructions, once and forwards, to give its rows. Works for any processor, and is
 * safe on any bytes.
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
    RW_COLUMNS = 96,       /* by DWARF number; no register above these can be a root or a base */
    RW_MAX_REMEMBERED = 8, /* compilers remember one row at a time */
};

/* Where the caller's value of a register is. */
typedef enum rw_column_kind {
    RW_COLUMN_UNCHANGED,
    RW_COLUMN_SAVED, /* at `offset` from the frame base */
    RW_COLUMN_UNDEFINED,
    RW_COLUMN_COMPUTED, /* in another register, or given by an expression */
} rw_column_kind;

typedef struct rw_column {
    rw_column_kind kind;
    int32_t offset;
} rw_column;

typedef struct rw_row {
    bool has_base; /* the frame base is a register plus an offset, not an expression */
    uint64_t base_register;
    int32_t base_offset;
    rw_column columns[RW_COLUMNS];
} rw_row;

typedef struct rw_rows {
    rw_row row;
    uint64_t start, end; /* where the row holds, in bytes from the start of the function */
    const char *fault;   /* why the rows ended early, or NULL */
    bool has_signed;     /* in this row or an earlier one, the return address is signed */
    bool is_unpatchable; /* likewise, it is signed with the pc, or kept on a shadow stack */
    /* The rest is private. */
    const rw_fde *fde;
    rw_bytes in;
    uint32_t depth;
    rw_row initial, remembered[RW_MAX_REMEMBERED];
} rw_rows;

/* An epilogue's rows may go on listing the registers that it has popped. This gives those as
 * unchanged, which they are again. `kept` bytes below the stack pointer still count as the frame.
 */
static inline rw_column rw_row_column(const rw_row *row, uint64_t reg, int32_t kept)
{
    if (reg >= RW_COLUMNS)
        return (rw_column){RW_COLUMN_UNDEFINED, 0};
    rw_column column = row->columns[reg];
    bool is_popped = column.kind == RW_COLUMN_SAVED && row->base_register == RW_ARCH_SP &&
                     (int64_t)row->base_offset + column.offset < -kept;
    return is_popped ? (rw_column){RW_COLUMN_UNCHANGED, 0} : column;
}

/* `fde` must outlive the rows. */
void rw_rows_start(rw_rows *rows, const rw_fde *fde);

/* Rows are never empty, and leave no gaps. Returns false after the last, or at a fault. */
bool rw_rows_next(rw_rows *rows);

/* Whether this processor's rows can be trusted between calls. Without `uwtable`, LLVM gives AArch64
 * code none for its epilogues, and that shows as a frame that is built and never taken down. */
bool rw_rows_are_exact(const rw_fde *fde);
