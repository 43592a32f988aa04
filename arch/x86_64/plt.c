/* Recognises the PLTs of GNU ld, gold, lld and mold, so that a sample can step out of one. An entry
 * jumps through its slot in the GOT. Until that slot is bound, execution goes on to the PLT's
 * header, and has pushed two words by the time that the header jumps to the loader:
 *
 *     entry:  jmp *slot(%rip)          header:  push %r11    (mold, in place of the entry's push)
 *             push $number                      push got+8(%rip)
 *             jmp header                        jmp *got+16(%rip)
 *
 * To find how much has been pushed at an instruction, rw_arch_plt_pushed follows the code to the
 * next jump through the GOT, and subtracts the pushes on the way from what has been pushed at that
 * jump. */
#include "arch/arch.h"

#include <string.h>

enum { WORD = 8, MOST_INSTRUCTIONS = 10, GOT_ACCESS_SIZE = 6 };

typedef enum effect { GOES_ON, PUSHES, JUMPS, LEAVES } effect;

typedef struct form {
    char opcode[5];
    uint8_t size;
    effect effect;
} form;

static const form forms[] = {
    {"\xf3\x0f\x1e\xfa", 4, GOES_ON},      /* endbr64 */
    {"\xf2", 1, GOES_ON},                  /* the prefix bnd */
    {"\x41\xbb", 6, GOES_ON},              /* mov $number, %r11d */
    {"\x41\x53", 2, PUSHES},               /* push %r11 */
    {"\x68", 5, PUSHES},                   /* push $number */
    {"\xff\x35", GOT_ACCESS_SIZE, PUSHES}, /* push slot(%rip) */
    {"\xe9", 5, JUMPS},                    /* jmp header */
    {"\xff\x25", GOT_ACCESS_SIZE, LEAVES}, /* jmp *slot(%rip) */
};

static const form *form_at(const uint8_t *code, size_t size, size_t offset)
{
    for (const form *at = forms; offset < size && at < forms + sizeof forms / sizeof *forms; at++)
        if (at->size <= size - offset && memcmp(code + offset, at->opcode, strlen(at->opcode)) == 0)
            return at;
    return NULL;
}

/* The target of the instruction that ends at `end`, whose last four bytes are a relative
 * address. */
static size_t target_of(const uint8_t *code, size_t end)
{
    int32_t distance;
    memcpy(&distance, code + end - sizeof distance, sizeof distance);
    return end + (size_t)distance;
}

/* Whether the jump through the GOT at `offset` ends the PLT's header: that is, whether the
 * instruction before it pushes the GOT slot that precedes the jump's own. */
static bool ends_header(const uint8_t *code, size_t offset)
{
    size_t push_end = offset - (offset && code[offset - 1] == 0xf2);
    return push_end >= GOT_ACCESS_SIZE &&
           memcmp(code + push_end - GOT_ACCESS_SIZE, "\xff\x35", 2) == 0 &&
           target_of(code, push_end) + WORD == target_of(code, offset + GOT_ACCESS_SIZE);
}

int rw_arch_plt_pushed(const uint8_t *code, size_t size, size_t offset)
{
    int to_come = 0;
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        const form *found = form_at(code, size, offset);
        if (!found)
            break;
        if (found->effect == LEAVES) {
            int in_all = ends_header(code, offset) ? 2 * WORD : 0;
            return in_all >= to_come ? in_all - to_come : -1;
        }
        to_come += found->effect == PUSHES ? WORD : 0;
        offset += found->size;
        if (found->effect == JUMPS)
            offset = target_of(code, offset);
    }
    return -1;
}
