/* Marks, validates and cleans the cards of tracked root sets. */
#include "roots/scan/cards.h"

#include "os/os.h"

/* Of the threads that race to mark a clean card, one lists it. No collection can begin until that
 * thread has done so, since it is not at a safepoint. */
void rw_root_card_mark(rw_root_card *public_card)
{
    rw_set_card *card = (rw_set_card *)public_card;
    if (__atomic_exchange_n(&card->state, RW_CARD_MARKED, __ATOMIC_RELAXED) != RW_CARD_CLEAN)
        return;
    rw_card_table *table = &card->set->group->cards;
    rw_set_card *first = atomic_load_explicit(&table->marked, memory_order_relaxed);
    do
        card->link.next = first;
    while (!atomic_compare_exchange_weak_explicit(&table->marked, &first, card,
                                                  memory_order_release, memory_order_relaxed));
}

static void keep(rw_card_table *table, rw_set_card *card)
{
    rw_card_set(card, RW_CARD_MARKED);
    RW_LIST_ADD(table->kept, card, link);
}

/* Moves the cards that the barrier has listed to the list from which they can be removed. */
static void take_marked(rw_card_table *table)
{
    if (!atomic_load_explicit(&table->marked, memory_order_relaxed))
        return;
    for (rw_set_card *card = atomic_exchange(&table->marked, NULL), *next; card; card = next) {
        next = card->link.next;
        RW_LIST_ADD(table->kept, card, link);
    }
}

void rw_cards_add(rw_globals *set)
{
    for (size_t i = rw_card_count(set->count); i-- > 0;) {
        set->cards[i].set = set;
        keep(&set->group->cards, &set->cards[i]);
    }
}

/* A card is in `kept` if and only if it has a `link.previous`. */
static void unlist(rw_set_card *card)
{
    if (card->link.previous)
        RW_LIST_REMOVE(card, link);
    card->link.previous = NULL;
}

void rw_cards_remove(rw_globals *set)
{
    take_marked(&set->group->cards);
    for (size_t i = 0; i < rw_card_count(set->count); i++)
        unlist(&set->cards[i]);
}

/* A fork may have lost a thread between its store and the end of its barrier. A parallel scan
 * may be setting `is_stale` and then `process`, so those are read in the other order. */
bool rw_cards_hold(const rw_card_table *table)
{
    return table->has_young && table->process == rw_os_process() && !table->is_stale;
}

bool rw_cards_validate(rw_card_table *table, const rw_visitor *visitor)
{
    const rw_young young = rw_young_of(visitor);
    bool is_minor = rw_wants_only_young(visitor);
    if (is_minor && rw_cards_hold(table) && rw_young_equal(&young, &table->young))
        return true;
    table->is_stale = true;
    table->process = rw_os_process();
    if (is_minor && !atomic_exchange(&table->has_next_young, true))
        table->next_young = young;
    return false;
}

/* The usual case of holds_young, with no branch on the data. */
static bool any_in_range(const rw_word *words, size_t count, const rw_young *young)
{
    const uintptr_t low = young->low, size = young->high - low;
    size_t found = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        found += words[i] - low < size;
    return found;
}

static bool holds_young(const rw_set_card *card, const rw_young *young, const rw_format *format)
{
    const rw_globals *set = card->set;
    const size_t number = rw_card_number(card);
    const size_t first = rw_card_start(set, number), end = rw_card_start(set, number + 1);
    /* The slot of a destroyed handle holds 0. */
    if (young->low && !young->test && (set->type == RW_REF || set->type == RW_PINNED))
        return any_in_range(rw_set_slot(set, first).word, end - first, young);
    for (size_t i = first; i < end; i++)
        if (rw_holds_young(young, format, set->type, rw_set_slot(set, i)))
            return true;
    return false;
}

static void settle_card(rw_card_table *table, rw_set_card *card, const rw_format *format,
                        bool has_failed)
{
    bool is_promoted = rw_card_state_of(card) == RW_CARD_PROMOTED && !has_failed;
    unlist(card);
    if (!is_promoted && holds_young(card, &table->young, format))
        keep(table, card);
    else
        rw_card_set(card, RW_CARD_CLEAN);
}

static void settle_sets(rw_card_table *table, const rw_vector *sets, const rw_format *format,
                        bool has_failed)
{
    for (size_t position = 0; position < sets->count; position++) {
        const rw_globals *set = rw_set_at(sets, position);
        for (size_t i = 0; i < rw_card_count(set->count); i++)
            settle_card(table, &set->cards[i], format, has_failed);
    }
}

void rw_cards_settle(rw_set_group *group, const rw_format *format, bool has_failed)
{
    rw_card_table *table = &group->cards;
    take_marked(table);
    if (rw_cards_hold(table)) {
        /* A card that is kept goes to the front, which this loop has passed. */
        for (rw_set_card *card = table->kept, *next; card; card = next) {
            next = card->link.next;
            settle_card(table, card, format, has_failed);
        }
        return;
    }
    if (table->has_next_young)
        table->young = table->next_young;
    else if (!table->has_young)
        return;
    /* Weak handles may still have a promise from before a fork, and a store that it cut off. */
    has_failed |= table->process != rw_os_process();
    settle_sets(table, &group->tracked.small, format, has_failed);
    settle_sets(table, &group->tracked.large, format, has_failed);
    table->has_young = true;
    table->has_next_young = table->is_stale = false;
    table->process = rw_os_process();
}
