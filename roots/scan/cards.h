/* The cards of tracked root sets, by which a minor collection finds the few slots that may be
 * young.
 *
 *                     the barrier                a scan that `promotes_all`
 *     CLEAN  ---------------------->  MARKED  ------------------------------>  PROMOTED
 *       ^ ^                            |  ^                                      |  |
 *       | +----------------------------+  +--------------------------------------+  |
 *       |   settling finds nothing young     the barrier, or any other scan         |
 *       +---------------------------------------------------------------------------+
 *                                        settling
 *
 * Invariant: while a group's cards hold (rw_cards_hold), no slot of a CLEAN card is young, and
 * every other card is in one of the table's two lists. A CLEAN card is never in a list.
 *
 * Scans neither clean cards nor change the lists, so they can be repeated, and run in parallel.
 * Settling tests the slots as they then are, so a card whose object stayed young stays MARKED. So
 * does a weak handle's card, if the collector scans weak handles only after it settles.
 *
 * A full collection, or a minor one with another meaning of "young", scans every card and makes the
 * table stale. Settling then tests every card, so the next minor collection is short again. */
#pragma once

#include "roots/scan/root_set.h"

typedef enum rw_card_state { RW_CARD_MARKED = 0, RW_CARD_CLEAN, RW_CARD_PROMOTED } rw_card_state;

static inline rw_card_state rw_card_state_of(const rw_set_card *card)
{
    return (rw_card_state)__atomic_load_n(&card->state, __ATOMIC_RELAXED);
}

static inline void rw_card_set(rw_set_card *card, rw_card_state state)
{
    __atomic_store_n(&card->state, state, __ATOMIC_RELAXED);
}

/* Call this for each card that a scan covers. */
static inline void rw_card_note_scan(rw_set_card *card, const rw_visitor *visitor)
{
    if (visitor->promotes_all)
        rw_card_set(card, RW_CARD_PROMOTED);
    else if (rw_card_state_of(card) == RW_CARD_PROMOTED)
        rw_card_set(card, RW_CARD_MARKED);
}

/* These put a tracked set's cards in its group's table, all marked, and take them out. They need
 * the runtime's lock. */
void rw_cards_add(rw_globals *set);
void rw_cards_remove(rw_globals *set);

/* Whether the clean cards are known to hold nothing that is the table's `young`. */
bool rw_cards_hold(const rw_card_table *table);

/* Call this before a scan. Returns whether it may skip the clean cards. */
bool rw_cards_validate(rw_card_table *table, const rw_visitor *visitor);

/* Cleans the cards that hold nothing young. If `has_failed` is set, it tests PROMOTED cards too. */
void rw_cards_settle(rw_set_group *group, const rw_format *format, bool has_failed);
