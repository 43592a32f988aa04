#include "stackmaps/llvm/defects.h"

#include "stackmaps/llvm/statepoint.h"

#include <elf.h>

enum { IS_X86_64 = RW_ARCH_MACHINE == EM_X86_64 };

/* The bits from `first` to `last`. */
static uint64_t bits(uint32_t first, uint32_t last)
{
    return (UINT64_MAX << first) & (UINT64_MAX >> (63 - last));
}

/* The registers that a callee keeps, by their indexes in a record, as X86CallingConv.td has them.
 * rax may hold a result. */
static uint64_t kept_on_x86_64(uint64_t convention)
{
    enum { RAX = 0, RSI = 4, RDI = 5, R11 = 11, XMM0 = RW_RECORD_FIRST_FLOAT };
    uint64_t most = bits(RAX + 1, 15) & ~rw_bit(R11);
    switch (convention) {
    case RW_CC_GHC:
    case RW_CC_HIPE:
        return 0;
    case RW_CC_PRESERVE_NONE:
        return rw_bit(RW_ARCH_FP);
    case RW_CC_PRESERVE_MOST:
        return most;
    case RW_CC_COLD:
    case RW_CC_PRESERVE_ALL:
        return most | rw_bit(R11) * (convention == RW_CC_COLD) | bits(XMM0, XMM0 + 15);
    case RW_CC_WIN64:
        return RW_ARCH_CALLEE_SAVED | bits(RSI, RDI) | bits(XMM0 + 6, XMM0 + 15);
    case RW_CC_REGCALL:
        return RW_ARCH_CALLEE_SAVED | bits(XMM0 + 8, XMM0 + 15);
    default:
        return RW_ARCH_CALLEE_SAVED;
    }
}

/* The same from AArch64CallingConvention.td. */
static uint64_t kept_on_aarch64(uint64_t convention)
{
    enum { D0 = RW_RECORD_FIRST_FLOAT };
    switch (convention) {
    case RW_CC_GHC:
    case RW_CC_PRESERVE_NONE:
        return rw_bit(RW_ARCH_FP);
    case RW_CC_PRESERVE_MOST:
        return RW_ARCH_CALLEE_SAVED | bits(9, 15);
    case RW_CC_PRESERVE_ALL:
        return RW_ARCH_CALLEE_SAVED | bits(9, 15) | bits(D0 + 8, D0 + 31);
    case RW_CC_VECTOR_PCS:
        return RW_ARCH_CALLEE_SAVED | bits(D0 + 8, D0 + 23);
    default:
        return RW_ARCH_CALLEE_SAVED;
    }
}

static bool is_kept(const rw_llvm_record *record, uint32_t reg)
{
    uint64_t convention = rw_llvm_location_at(record, RW_AT_CONVENTION).constant;
    int index = rw_register_index(reg);
    return index >= 0 &&
           (IS_X86_64 ? kept_on_x86_64 : kept_on_aarch64)(convention)&rw_bit((uint32_t)index);
}

static bool is_slot(rw_llvm_location location)
{
    return location.kind == RW_LLVM_DIRECT || location.kind == RW_LLVM_INDIRECT;
}

/* 0 unless the call is direct. */
static uint64_t callee_of(rw_audit *audit, const rw_llvm_record *record)
{
    return rw_native_decoder()->callee(&audit->catalog->code, audit->fde->start + record->offset);
}

/* These two stubs keep every register, whatever convention they are declared with. */
static bool calls_stub(rw_audit *audit, const rw_llvm_record *record)
{
    rw_catalog *catalog = audit->catalog;
    uint64_t callee = callee_of(audit, record);
    return rw_catalog_has_name(catalog, callee, "rw_poll_stub") ||
           rw_catalog_has_name(catalog, callee, "rw_guard_stub");
}

/* The callee need not keep the frame pointer, but one that has a frame pointer itself does. */
static const char *check_frame_pointer(rw_audit *audit, const rw_llvm_record *record,
                                       const rw_row *row)
{
    if ((row->has_base && row->base_register != RW_ARCH_FP) || is_kept(record, RW_ARCH_FP))
        return NULL;
    if (row->has_base &&
        (rw_catalog_frame_pointers(audit->catalog).is_saved_by_all || calls_stub(audit, record)))
        return NULL;
    return "calls a ghccc or HiPE function, which clobbers this frame's frame pointer; make the "
           "call from a function that has none, or use another convention";
}

/* Live-in values are right below a stub that keeps every register, which may be a host's own, and a
 * walk reports that they are lost below any other. So only a compiled callee is refused. */
static const char *check_registers(rw_audit *audit, const rw_llvm_record *record)
{
    bool is_live_in = rw_llvm_location_at(record, RW_AT_FLAGS).constant & RW_FLAG_LIVE_IN &&
                      rw_catalog_has_statepoints(audit->catalog, callee_of(audit, record));
    bool keeps_base_pointer = is_kept(record, RW_ARCH_BASE_POINTER);
    const char *fault = NULL;
    if (!is_live_in && keeps_base_pointer)
        return NULL;
    for (uint32_t i = RW_AT_DEOPT; i < record->location_count && !fault; i++) {
        rw_llvm_location location = rw_llvm_location_at(record, i);
        if (is_slot(location) && location.reg == RW_ARCH_BASE_POINTER && !keeps_base_pointer)
            fault = "calls a preserve_nonecc, ghccc or HiPE function, which clobbers the base "
                    "pointer that this frame's slots are given from; use another convention, or "
                    "move the dynamic alloca to another function";
        if (is_live_in && location.kind == RW_LLVM_REGISTER && !is_kept(record, location.reg))
            fault = "has a value in a register that the call clobbers; take "
                    "\"deopt-lowering\"=\"live-in\" off the call and its callee";
    }
    return fault && !calls_stub(audit, record) ? fault : NULL;
}

/* The tag does harm only if a caller needs the register. This function is one of its users, and may
 * call itself if it calls any of Swift's convention. */
static const char *check_tag(rw_audit *audit, const rw_llvm_record *record)
{
    if (!audit->prologue.tags_frame_pointer ||
        (rw_catalog_frame_pointers(audit->catalog).users < 2 &&
         rw_llvm_location_at(record, RW_AT_CONVENTION).constant != RW_CC_SWIFT))
        return NULL;
    return "is in a function with a swiftasync parameter, which sets bit 60 of the frame pointer "
           "that it saves for its caller; pass the context as swiftself or as a plain parameter";
}

/* How far the saved registers reach below the frame base. */
static int64_t saved_size(const rw_row *row)
{
    int64_t size = 0;
    for (uint32_t reg = 0; reg < RW_COLUMNS; reg++)
        if (row->columns[reg].kind == RW_COLUMN_SAVED && -(int64_t)row->columns[reg].offset > size)
            size = -(int64_t)row->columns[reg].offset;
    return size;
}

/* A record has no room for the part of an offset that is counted in vectors, so LLVM drops it. The
 * offset is then right only if its slot and its register are on the same side of the SVE locals. */
static const char *check_scalable_area(const rw_audit *audit, const rw_llvm_record *record,
                                       const rw_row *row)
{
    if (!audit->prologue.has_scalable_area || !row->has_base)
        return NULL;
    int64_t saved = saved_size(row);
    uint64_t locals = audit->stack_size == RW_LLVM_SIZE_VARIES
                          ? audit->prologue.local_size
                          : audit->stack_size - (uint64_t)saved;
    for (uint32_t i = RW_AT_DEOPT; i < record->location_count; i++) {
        rw_llvm_location slot = rw_llvm_location_at(record, i);
        bool crosses = slot.reg == RW_ARCH_FP ? (int64_t)slot.offset - row->base_offset <= -saved
                                              : (uint64_t)slot.offset >= locals;
        if (is_slot(slot) && crosses)
            return "gives a slot's offset without the size of the SVE locals in between; move "
                   "those to a function without statepoints, or compile with LLVM 22";
    }
    return NULL;
}

static bool has_slot_from_frame_pointer(const rw_llvm_record *record)
{
    for (uint32_t i = RW_AT_DEOPT; i < record->location_count; i++) {
        rw_llvm_location location = rw_llvm_location_at(record, i);
        if (is_slot(location) && location.reg == RW_ARCH_FP && location.offset > 0)
            return true;
    }
    return false;
}

/* In a realigned frame that has no base pointer and pushes the arguments of any call, LLVM adds the
 * size of a call's stack arguments to all of its offsets. That is wrong for those from rbp. */
static const char *check_pushes(rw_audit *audit, const rw_llvm_record *record)
{
    if (!IS_X86_64 || audit->stack_size != RW_LLVM_SIZE_VARIES ||
        !has_slot_from_frame_pointer(record))
        return NULL;
    const rw_fde *fde = audit->fde;
    if (!audit->has_trace) {
        audit->whole = audit->so_far = (rw_stack_trace){.at = fde->start};
        rw_x86_64_trace(&audit->catalog->code, &audit->whole, fde->start + fde->size);
        audit->has_trace = true;
    }
    if (!audit->whole.has_pushed || (audit->whole.sets_base_pointer && audit->whole.grows))
        return NULL;
    rw_x86_64_trace(&audit->catalog->code, &audit->so_far, fde->start + record->offset);
    if (audit->so_far.argument_size <= 0)
        return NULL;
    return "is at a call with pushed arguments in a realigned frame, where LLVM gives the wrong "
           "offset for the function's own stack arguments; compile with -no-x86-call-frame-opt";
}

const rw_prologue *rw_audit_prologue(rw_audit *audit, const rw_rows *rows, uint64_t end)
{
    rw_catalog *catalog = audit->catalog;
    bool may_matter = rows->row.columns[RW_ARCH_FP].kind == RW_COLUMN_SAVED || rows->has_signed;
    if (may_matter && !audit->has_prologue) {
        uint64_t start = audit->fde->start;
        audit->prologue = rw_native_decoder()->read_prologue(&catalog->code, start, start + end);
        audit->has_prologue = true;
    }
    return &audit->prologue;
}

const char *rw_audit_statepoint(rw_audit *audit, const rw_llvm_record *record, const rw_rows *rows)
{
    rw_audit_prologue(audit, rows, record->offset);
    const char *fault = check_frame_pointer(audit, record, &rows->row);
    if (!fault)
        fault = check_registers(audit, record);
    if (!fault)
        fault = check_tag(audit, record);
    if (!fault)
        fault = check_scalable_area(audit, record, &rows->row);
    return fault ? fault : check_pushes(audit, record);
}
