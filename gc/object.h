/* Objects as the collector sees them. It names one by the address of its header. */
#pragma once

#include <rootwalk/gc.h>

/* For the loops over slots, which are specialised to the function that they call. */
#define RW_INLINE static inline __attribute__((always_inline))

/* The low byte of a header. */
enum rw_object_flag {
    RW_FORWARDED = 1,  /* young and copied: the rest of the word is the copy's reference */
    RW_REMEMBERED = 2, /* not young, and may refer to a young object */
    RW_HAS_CARDS = 4,  /* large, with slots */
    RW_MARKED = 8,     /* large, and reached by the latest marking */
    RW_OWNER = 16,     /* has been given a fiber's stack */
    RW_STAYS = 32,     /* not large, and pinned in this collection */
    RW_FILLER = 64,    /* no object but a gap: the rest of the word is its size in words */
};

/* A layout, ready for tracing. */
typedef struct rw_shape {
    rw_class of;
    /* Most layouts are simple: they have no elements, and their only slots are RW_REF fields among
     * the first 64. `refs` then has a bit for each. */
    uint64_t refs;
    uint8_t *types; /* the rw_type of each field, up to the last that can hold a reference */
    uint32_t type_count;
    rw_type element_type; /* RW_INT if there are no elements */
    bool is_simple, owns_fiber;
} rw_shape;

/* What it takes to find the references in an object. Loops work on a copy, since the compiler must
 * assume that a store to a slot changes anything that it reached through a pointer. */
typedef struct rw_model {
    rw_shape *shapes; /* by class id */
    rw_format format;
} rw_model;

static inline rw_word *rw_header_of(uintptr_t reference)
{
    return (rw_word *)reference - 1;
}

static inline uintptr_t rw_reference_to(const rw_word *header)
{
    return (uintptr_t)(header + 1);
}

/* While threads run, flags are read and set only by these two. */
static inline uint8_t rw_flags(const rw_word *header)
{
    return __atomic_load_n((const uint8_t *)header, __ATOMIC_RELAXED);
}

/* Returns whether the flag was clear. */
static inline bool rw_flag_claim(void *header, uint8_t flag)
{
    return !(__atomic_fetch_or((uint8_t *)header, flag, __ATOMIC_RELAXED) & flag);
}

/* Of an object whose layout has `owns_fiber`. */
static inline rw_stack *rw_stack_of(const rw_word *header)
{
    return (rw_stack *)header[1];
}

static inline const rw_shape *rw_shape_of(const rw_model *model, const rw_word *header)
{
    return &model->shapes[(uint32_t)*header >> 8];
}

/* Header included. */
static inline size_t rw_words_of(const rw_shape *shape, const rw_word *header)
{
    if (__builtin_expect(shape->is_simple, 1))
        return shape->of.size / sizeof(rw_word);
    return rw_object_size(&shape->of, rw_object_length(header + 1)) / sizeof(rw_word);
}

/* Lets a walk step over the words from `from` up to `to`. */
static inline void rw_fill(rw_word *from, const rw_word *to)
{
    if (from < to)
        *from = (rw_word)(to - from) << 8 | RW_FILLER;
}

static inline size_t rw_filler_words(const rw_word *header)
{
    return *header >> 8;
}

static inline bool rw_has_slots(const rw_shape *shape)
{
    return shape->type_count || shape->element_type <= RW_TAGGED;
}

/* `type` is RW_REF or RW_TAGGED. */
typedef void rw_slot_action(void *context, rw_slot slot, rw_type type);

/* For roots, which come many at a time, so that each costs no call. */
typedef void rw_batch_action(void *context, const rw_batch *batch);

RW_INLINE void rw_each_root(const rw_batch *batch, rw_slot_action *action, void *context)
{
    const rw_slot *slot = batch->slots, *end = slot + batch->count;
    if (batch->type == RW_REF)
        for (; slot < end; slot++)
            action(context, *slot, RW_REF);
    else
        for (; slot < end; slot++)
            action(context, *slot, RW_TAGGED);
}

/* What a reference becomes after this collection: 0 if its object has died. */
typedef uintptr_t rw_fate(void *context, uintptr_t reference);

/* Calls `action` for the slots among the words `from` up to `to` after the header. The range ends
 * within the object. */
RW_INLINE void rw_each_slot_in(const rw_shape *shape, rw_word *header, size_t from, size_t to,
                               rw_slot_action *action, void *context)
{
    rw_word *words = header + 1;
    const uint8_t *types = shape->types;
    size_t end = to < shape->type_count ? to : shape->type_count;
    for (size_t i = from; i < end; i++) {
        if (types[i] == RW_REF)
            action(context, (rw_slot){&words[i]}, RW_REF);
        else if (types[i] == RW_TAGGED)
            action(context, (rw_slot){&words[i]}, RW_TAGGED);
    }
    if (shape->element_type > RW_TAGGED)
        return;
    rw_type type = shape->element_type == RW_REF ? RW_REF : RW_TAGGED;
    size_t fields = shape->of.size / sizeof(rw_word) - 1;
    for (size_t i = from > fields ? from : fields; i < to; i++)
        action(context, (rw_slot){&words[i]}, type);
}

/* Calls `action` for every slot of an object, and returns the object's size in words. */
RW_INLINE size_t rw_each_slot(const rw_model *model, rw_word *header, rw_slot_action *action,
                              void *context)
{
    const rw_shape *shape = rw_shape_of(model, header);
    size_t words = rw_words_of(shape, header);
    if (__builtin_expect(shape->is_simple, 1))
        for (uint64_t refs = shape->refs; refs; refs &= refs - 1)
            action(context, (rw_slot){header + 1 + (unsigned)__builtin_ctzll(refs)}, RW_REF);
    else
        rw_each_slot_in(shape, header, 0, words - 1, action, context);
    return words;
}

/* So that one store does not make a minor collection read all of a large object, it has a byte,
 * a card, for every RW_CARD_WORDS words. The cards run backwards from the header. */
enum { RW_CARD_WORDS = 64 };

static inline uint8_t *rw_card(rw_word *header, size_t word)
{
    return (uint8_t *)header - 1 - word / RW_CARD_WORDS;
}
