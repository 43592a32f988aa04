/* Recognises the PLTs and veneers of GNU ld, gold, lld and mold, so that a sample can step out of
 * one. Each works out an address with x16 and x17 alone, and jumps there. Only the PLT's header,
 * which leads to the loader, pushes anything:
 *
 *     header:  stp x16, x30, [sp, -16]!
 *     entry:   adrp x16, slot
 *              ldr x17, [x16, :lo12:slot]
 *              add x16, x16, :lo12:slot
 *              br x17
 */
#include "arch/arch.h"

#include <string.h>

enum { INSTRUCTION = 4, MOST_INSTRUCTIONS = 8, HEADER_PUSHES = 16 };

typedef enum effect { FOREIGN, GOES_ON, PUSHES, LEAVES } effect;

/* A mask that leaves out the lowest bit of a register's number matches both x16 and x17. */
static const struct {
    uint32_t mask, bits;
    effect effect;
} forms[] = {
    {0xffffffff, 0xd503245f, GOES_ON}, /* bti c */
    {0xffffffff, 0xd503219f, GOES_ON}, /* autia1716 */
    {0xffffffff, 0xd503201f, GOES_ON}, /* nop */
    {0x1f00001e, 0x10000010, GOES_ON}, /* adr or adrp x16, place */
    {0xffc003fe, 0xf9400210, GOES_ON}, /* ldr x17, [x16, offset] */
    {0xff00001f, 0x58000010, GOES_ON}, /* ldr x16, literal */
    {0xffc003ff, 0x91000210, GOES_ON}, /* add x16, x16, offset */
    {0xffffffff, 0x8b110210, GOES_ON}, /* add x16, x16, x17 */
    {0xffffffff, 0xa9bf7bf0, PUSHES},  /* stp x16, x30, [sp, -16]! */
    {0xffffffdf, 0xd61f0200, LEAVES},  /* br x16 */
};

static effect effect_at(const uint8_t *code, size_t size, size_t offset)
{
    uint32_t instruction;
    if (offset >= size || size - offset < INSTRUCTION)
        return FOREIGN;
    memcpy(&instruction, code + offset, INSTRUCTION);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if ((instruction & forms[i].mask) == forms[i].bits)
            return forms[i].effect;
    return FOREIGN;
}

/* The first effect other than GOES_ON from `offset`, forwards or backwards. */
static effect next_effect(const uint8_t *code, size_t size, size_t offset, int direction)
{
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        effect found = effect_at(code, size, offset + (size_t)(i * direction * INSTRUCTION));
        if (found != GOES_ON)
            return found;
    }
    return FOREIGN;
}

int rw_arch_plt_pushed(const uint8_t *code, size_t size, size_t offset)
{
    effect ahead = next_effect(code, size, offset, 1);
    if (ahead != LEAVES)
        return ahead == PUSHES ? 0 : -1;
    return next_effect(code, size, offset - INSTRUCTION, -1) == PUSHES ? HEADER_PUSHES : 0;
}
