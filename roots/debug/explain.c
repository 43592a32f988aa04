/* Picks the notes that best explain a stale pointer. */
#include "roots/debug/verify.h"

#include <string.h>

enum { MAX_SUSPECTS = 3 };

/* A pointer that has passed its object's end is outside the object, and so may a fault be. */
static bool explains(const rw_note *note, uintptr_t address)
{
    return address - note->low < note->size || address == note->pointer;
}

/* Dead slots go stale again and again with no harm done, so a first offence counts for much. */
static uint64_t rank(const rw_note *note, uint32_t home)
{
    uint64_t score = note->home == home;
    score = score << 1 | (note->suspicion >= RW_SCRATCH);
    score = score << 32 | (UINT32_MAX - note->repeats);
    score = score << 2 | note->suspicion;
    return score << 1 | !note->is_interior;
}

static const rw_note *next_suspect(const rw_verifier *verifier, uintptr_t address, uint32_t home,
                                   const rw_note *const *named, size_t count)
{
    const rw_note *best = NULL;
    for (size_t i = verifier->note_count; i-- > 0;) {
        const rw_note *note = &verifier->notes[i];
        const rw_note *first = count ? named[0] : best;
        /* If the address has been vacated more than once, the latest time counts. */
        if (first && note->collection < first->collection)
            break;
        bool is_new = explains(note, address);
        for (size_t j = 0; is_new && j < count; j++)
            is_new = strncmp(named[j]->place, note->place, sizeof note->place) != 0;
        if (is_new && (!best || rank(note, home) >= rank(best, home)))
            best = note;
    }
    return best;
}

bool rw_put_suspects(rw_text *text, const rw_verifier *verifier, uintptr_t address, uint32_t home)
{
    const rw_note *named[MAX_SUSPECTS];
    size_t count = 0;
    while (count < MAX_SUSPECTS &&
           (named[count] = next_suspect(verifier, address, home, named, count)))
        count++;
    if (count == 0)
        return false;
    rw_put(text, "; it went stale at collection ");
    rw_put_decimal(text, named[0]->collection);
    rw_put(text, count == 1 ? ", where a map left out" : ", where a map left out one of");
    for (size_t i = 0; i < count; i++) {
        rw_put(text, "\n  ");
        rw_put(text, named[i]->place);
    }
    return true;
}

bool rw_verifier_explain(const rw_verifier *verifier, const void *address, rw_error *report)
{
    rw_error found = {.status = RW_ERR_MAP};
    rw_text text = rw_text_in(found.message, sizeof found.message);
    rw_put(&text, "a pointer to ");
    rw_put_hex(&text, (uintptr_t)address, 1);
    rw_put(&text, " was used");
    if (!rw_put_suspects(&text, verifier, (uintptr_t)address, 0))
        return false;
    if (report)
        *report = found;
    return true;
}
