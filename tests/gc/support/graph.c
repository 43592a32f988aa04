/* This file keeps the model of a heap's objects, and compares it with the heap. */
#include "tests/gc/support/graph.h"

#include <stdlib.h>

enum { KIND_COUNT = 12 };

static kind kinds[KIND_COUNT];
static node nodes[MAX_NODES + 1]; /* and one that is never used */
static size_t node_count;

static size_t comparison;
static node *reached[MAX_NODES];
static size_t reached_count;

void open_graph(rw_heap *heap)
{
    static const rw_type types[] = {RW_REF, RW_TAGGED, RW_REF, RW_TAGGED, RW_INT, RW_FLOAT};
    for (uint32_t i = 0; i < KIND_COUNT; i++) {
        kind *made = &kinds[i];
        made->layout = (rw_layout){.field_count = i < 3 ? 0 : random_below(MAX_FIELDS + 1),
                                   .fields = made->fields,
                                   .element_type = &made->element};
        made->element = types[random_below(6)];
        for (uint32_t field = 0; field < MAX_FIELDS; field++)
            made->fields[field] = types[random_below(6)];
        if (i % 2)
            made->layout.element_size = made->element <= RW_TAGGED ? 8 : 1 + random_below(12);
        assert_ok(rw_heap_define(heap, &made->layout, &made->of, &error));
    }
}

void close_graph(void)
{
    while (node_count) {
        free(nodes[--node_count].values);
        nodes[node_count] = (node){0};
    }
}

node *new_node(void)
{
    require(node_count < MAX_NODES);
    node *made = &nodes[node_count++];
    made->kind = &kinds[random_below(KIND_COUNT)];
    if (made->kind->layout.element_size)
        made->length = random_below(random_below(40) ? 6 : random_below(2) ? 200 : 8000);
    made->words = rw_object_size(&made->kind->of, made->length) / sizeof(rw_word) - 1;
    made->values = calloc(made->words + 1, sizeof(value));
    require(made->values);
    return made;
}

const rw_word *random_old_address(void)
{
    return nodes[random_below((uint32_t)node_count + 1)].address;
}

void begin_comparison(void)
{
    comparison++;
    reached_count = 0;
}

void compare_word(value model, rw_word word)
{
    node *target = model.target;
    if (!target) {
        require(word == model.bits);
        return;
    }
    rw_word *object = follow(model, word).object;
    if (target->comparison != comparison) {
        target->comparison = comparison;
        target->address = object;
        reached[reached_count++] = target;
    }
    require(target->address == object);
}

static bool has_header_of(const node *model, const rw_word *object)
{
    return rw_object_class_id(object) == model->kind->of.id &&
           rw_object_length(object) == model->length;
}

size_t compare_reachable(void)
{
    size_t bytes = 0;
    for (size_t i = 0; i < reached_count; i++) {
        const node *model = reached[i];
        require(has_header_of(model, model->address));
        for (size_t word = 0; word < model->words; word++)
            compare_word(model->values[word], model->address[word]);
        bytes += rw_object_size(&model->kind->of, model->length);
    }
    return bytes;
}

void compare_weak(const node *target, const rw_word *object, bool is_exact)
{
    if (target && target->comparison == comparison)
        require(object == target->address);
    else if (object)
        require(!is_exact && target && has_header_of(target, object));
}
