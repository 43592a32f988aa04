/* The graph is a model of a heap's objects that never moves, to compare the real ones with. */
#ifndef TESTS_GC_SUPPORT_GRAPH_H
#define TESTS_GC_SUPPORT_GRAPH_H

#include "tests/gc/support/heap_fixture.h"

enum { MAX_FIELDS = 9, MAX_NODES = 30000 };

/* What a word should hold: `bits`, together with the address of `target` if there is one. */
typedef struct value {
    struct node *target;
    rw_word bits;
} value;

typedef struct kind {
    rw_type fields[MAX_FIELDS], element;
    rw_layout layout;
    rw_class of;
} kind;

typedef struct node {
    const kind *kind;
    uint32_t length;
    size_t words; /* after the header */
    value *values;
    /* Which comparison reached it last, and at what address. */
    size_t comparison;
    rw_word *address;
} node;

/* An object and its model. It is good until the next collection. */
typedef struct pair {
    node *node;
    rw_word *object;
} pair;

/* Defines some layouts, at random. */
void open_graph(rw_heap *heap);
void close_graph(void);

/* The model of a zeroed object, of a random kind and length. */
node *new_node(void);
/* Where some object was last seen, living or not; or NULL. */
const rw_word *random_old_address(void);

static inline rw_type type_at(const node *of, size_t word)
{
    const rw_layout *layout = &of->kind->layout;
    return word < layout->field_count ? layout->fields[word] : *layout->element_type;
}

static inline pair follow(value model, rw_word word)
{
    return (pair){model.target, (rw_word *)(word ^ model.bits)};
}

/* A comparison takes each root in turn, and then all that those reach, whose bytes it returns. */
void begin_comparison(void);
void compare_word(value model, rw_word word);
size_t compare_reachable(void);
/* After that. Unless `is_exact`, an object that the model cannot reach may have survived. */
void compare_weak(const node *target, const rw_word *object, bool is_exact);

#endif
