#include "bench/tower.h"

#include <err.h>
#include <stdlib.h>

enum { WORD = sizeof(rw_word), MAX_FUNCTIONS = 4096 };

typedef struct function {
    const uint8_t *start;
    uint32_t roots; /* a bitmap of its slots */
} function;

static uint32_t pick_roots(const tower_shape *shape)
{
    uint32_t count = shape->fewest_roots + pick(shape->most_roots - shape->fewest_roots + 1);
    uint32_t roots = 0;
    while ((uint32_t)__builtin_popcount(roots) < count)
        roots |= 1U << pick(shape->slots);
    return roots;
}

static void add_deopt_data(rw_builder *builder, uint32_t slots, uint32_t roots)
{
    enum { LEVELS = 3 };
    for (uint32_t level = 1; level < LEVELS; level++)
        rw_builder_inlined(builder, &(rw_inlined){"inlined", level, level});
    for (uint32_t i = 0; i < slots; i++)
        rw_builder_value(builder, &(rw_value){RW_VALUE_STORED, roots >> i & 1 ? RW_REF : RW_INT,
                                              WORD, rw_in_slot(machine.sp, (int32_t)i * WORD),
                                              .owner = i % LEVELS, .index = i});
}

/* No frame returns while it is marked. */
static void refuse_to_deoptimize(rw_stack *stack, rw_deopt *deopt, rw_result *result)
{
    (void)stack;
    (void)result;
    errx(EXIT_FAILURE, "a frame was deoptimised, with reasons %u", deopt->reasons);
}

/* Calls the next floor's function, or else `at_top`. */
static function add_function(tower *to, const tower_shape *shape, uint32_t roots,
                             void (*at_top)(void))
{
    const uint32_t slots = shape->slots;
    code_buffer *code = &to->code;
    const uint8_t *start = code->here;
    const rw_register floor = machine.arguments[0];
    int32_t size = (int32_t)(2 + slots) * WORD;
    emit_open_frame(code, size);
    emit_store(code, machine.fp, machine.sp, size - 2 * WORD);
    emit_add(code, machine.fp, machine.sp, size - 2 * WORD);
    for (int32_t i = 0; i < (int32_t)slots; i++) {
        emit_load(code, machine.count, floor, (int32_t)offsetof(tower_floor, slots) + i * WORD);
        emit_store(code, machine.count, machine.sp, i * WORD);
    }
    if (at_top) {
        emit_exit(code, (const void *)at_top, 0);
    } else {
        emit_add(code, floor, floor, sizeof(tower_floor));
        emit_load(code, machine.target, floor, offsetof(tower_floor, function));
        emit_call_register(code, machine.target);
    }
    rw_builder *builder = rw_builder_create(rw_runtime_allocator(to->runtime));
    rw_builder_safepoint(builder, (uint32_t)(code->here - start), 0);
    for (int32_t i = 0; i < (int32_t)slots; i++)
        if (roots >> i & 1)
            rw_builder_root(builder, rw_in_slot(machine.sp, i * WORD), RW_REF);
    if (shape->has_deopt_data)
        add_deopt_data(builder, slots, roots);
    emit_load(code, machine.fp, machine.sp, size - 2 * WORD);
    emit_close_frame(code, size);
    emit_return(code);

    rw_body body = {
        .name = "floor",
        .size = (uint32_t)(code->here - start),
        .step = {machine.fp, 2 * WORD, (uint32_t)size, -WORD, 1, &(rw_save){machine.fp, -2 * WORD}},
    };
    rw_map *map;
    rw_error error;
    require(rw_builder_finish(builder, &body, &map, &error), &error);
    require(rw_code_register(to->runtime, start, map, NULL, &error), &error);
    rw_map_destroy(map);
    rw_builder_destroy(builder);
    return (function){start, roots};
}

static void fill_floor(tower *in, tower_floor *floor, function called, const tower_shape *shape,
                       const tower_objects *objects)
{
    floor->function = called.start;
    for (uint32_t i = 0; i < shape->slots; i++) {
        floor->slots[i] = pick(1000);
        if (!(called.roots >> i & 1))
            continue;
        bool young = pick(100) < shape->young_percent;
        uint32_t first = objects->first_young;
        floor->slots[i] =
            objects->addresses[young ? first + pick(objects->count - first) : pick(first)];
        in->roots++;
        in->young_roots += young;
    }
}

void tower_build(tower *built, const tower_shape *shape, const tower_objects *objects,
                 const rw_allocator *allocator, void (*at_top)(void))
{
    rw_error error;
    size_t floors = shape->depth ? shape->depth : TOWER_DEPTH;
    *built = (tower){.script = calloc(floors + 1, sizeof(tower_floor)), .depth = floors};
    if (!built->script)
        err(EXIT_FAILURE, "no memory for the script");
    rw_runtime_options options = {.allocator = allocator, .deoptimize = refuse_to_deoptimize};
    require(rw_runtime_create(&options, &built->runtime, &error), &error);
    require(rw_stack_create(built->runtime, &built->stack, &error), &error);
    code_open(&built->code, (size_t)MAX_FUNCTIONS * 256);

    function functions[MAX_FUNCTIONS] = {0};
    for (uint32_t i = 0; i < shape->functions; i++)
        functions[i] = add_function(built, shape, pick_roots(shape), NULL);
    for (size_t depth = 0; depth < floors; depth++)
        fill_floor(built, &built->script[depth], functions[pick(shape->functions)], shape, objects);
    built->script[floors].function = add_function(built, shape, 0, at_top).start;
    code_seal(&built->code);
}

void tower_climb(const tower *climbed, bool full_depth)
{
    const tower_floor *first = &climbed->script[full_depth ? 0 : climbed->depth];
    rw_enter(climbed->stack, first->function, &(rw_signature){(const rw_type[]){RW_INT}, 1},
             &(rw_word){(rw_word)first});
}

void tower_destroy(tower *destroyed)
{
    rw_runtime_destroy(destroyed->runtime);
    code_close(&destroyed->code);
    free(destroyed->script);
}
