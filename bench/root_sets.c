#include "bench/root_sets.h"

enum { TABLE_SLOTS = 2, BODY_SIZE = 64, SURVIVORS = 16, MOST_WRITTEN = 16 };

typedef struct table {
    rw_word slots[TABLE_SLOTS];
    rw_root_card *cards;
} table;

typedef struct written_root {
    const rw_word *slot;
    rw_word was;
} written_root;

typedef enum root_kind { HANDLES, WEAK_HANDLES, GLOBALS, TABLES, ROOT_KINDS } root_kind;

struct root_sets {
    rw_runtime *runtime;
    const host *host;
    bool are_tracked;
    uint32_t counts[ROOT_KINDS];
    rw_handle *handles[WEAK_HANDLES + 1];
    rw_word *globals;
    rw_root_card *cards;
    table *tables;
    char *addresses; /* for the tables' bodies, which never run */
    written_root written[MOST_WRITTEN];
    uint32_t written_count, turn;
};

static rw_word old_object(const root_sets *sets, size_t number)
{
    return sets->host->array[number % TOWER_OLD_OBJECTS];
}

static void add_handles(root_sets *sets, root_kind kind, uint32_t count)
{
    rw_error error;
    sets->counts[kind] = count;
    sets->handles[kind] = allocate_array(count + 1, sizeof(rw_handle));
    for (size_t i = 0; i < count; i++)
        require((sets->are_tracked ? rw_handle_create_tracked : rw_handle_create)(
                    sets->runtime, kind == HANDLES ? RW_HANDLE_STRONG : RW_HANDLE_WEAK,
                    old_object(sets, i), &sets->handles[kind][i], &error),
                &error);
}

static void destroy_most_handles(root_sets *sets)
{
    rw_error error;
    rw_handle *handles = sets->handles[HANDLES];
    uint32_t count = sets->counts[HANDLES], kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (i * SURVIVORS % count < SURVIVORS)
            handles[kept++] = handles[i];
        else
            require(rw_handle_destroy(sets->runtime, handles[i], &error), &error);
    }
    sets->counts[HANDLES] = kept;
}

static void add_globals(root_sets *sets, uint32_t count)
{
    rw_error error;
    sets->counts[GLOBALS] = count;
    sets->globals = allocate_array(count, sizeof(rw_word));
    for (size_t i = 0; i < count; i++)
        sets->globals[i] = old_object(sets, i);
    require(sets->are_tracked
                ? rw_globals_add_tracked(sets->runtime, sets->globals, count, RW_REF, NULL,
                                         &sets->cards, &error)
                : rw_globals_add(sets->runtime, sets->globals, count, RW_REF, NULL, &error),
            &error);
}

static void add_tables(root_sets *sets, uint32_t count)
{
    rw_error error;
    rw_map *map;
    rw_builder *builder = rw_builder_create(NULL);
    rw_body body = {.name = "holder",
                    .size = BODY_SIZE,
                    .step = {.base_register = machine.sp, .base_offset = 16, .return_offset = -8},
                    .holds_no_references = true};
    require(rw_builder_finish(builder, &body, &map, &error), &error);
    sets->counts[TABLES] = count;
    sets->tables = allocate_array(count, sizeof(table));
    sets->addresses = allocate_array(count, BODY_SIZE);
    for (size_t i = 0; i < count; i++) {
        table *at = &sets->tables[i];
        rw_code *code;
        for (size_t slot = 0; slot < TABLE_SLOTS; slot++)
            at->slots[slot] = old_object(sets, i + slot);
        require(
            rw_code_register(sets->runtime, sets->addresses + i * BODY_SIZE, map, &code, &error),
            &error);
        require(
            sets->are_tracked
                ? rw_code_set_tracked_roots(sets->runtime, code, at->slots, TABLE_SLOTS, RW_REF,
                                            &at->cards, &error)
                : rw_code_set_roots(sets->runtime, code, at->slots, TABLE_SLOTS, RW_REF, &error),
            &error);
    }
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

root_sets *root_sets_create(rw_runtime *runtime, const host *in, root_counts counts,
                            bool are_tracked)
{
    root_sets *made = allocate_array(1, sizeof *made);
    *made = (root_sets){.runtime = runtime, .host = in, .are_tracked = are_tracked};
    add_handles(made, HANDLES, counts.destroyed ? counts.destroyed : counts.handles);
    if (counts.destroyed)
        destroy_most_handles(made);
    add_handles(made, WEAK_HANDLES, counts.weak_handles);
    if (counts.globals)
        add_globals(made, counts.globals);
    if (counts.tables)
        add_tables(made, counts.tables);
    return made;
}

void root_sets_destroy(root_sets *destroyed)
{
    free(destroyed->handles[HANDLES]);
    free(destroyed->handles[WEAK_HANDLES]);
    free(destroyed->globals);
    free(destroyed->tables);
    free(destroyed->addresses);
    free(destroyed);
}

/* Returns the slot. */
static const rw_word *store(const root_sets *sets, root_kind kind, uint32_t index, rw_word object)
{
    if (kind <= WEAK_HANDLES) {
        rw_handle_store(sets->handles[kind][index], object);
        return sets->handles[kind][index].slot;
    }
    rw_word *slot = kind == GLOBALS ? &sets->globals[index] : sets->tables[index].slots;
    *slot = object;
    if (sets->are_tracked && kind == GLOBALS)
        rw_root_barrier(sets->cards, index);
    else if (sets->are_tracked)
        rw_root_barrier(sets->tables[index].cards, 0);
    return slot;
}

/* The kinds of root take turns. Each object has its own share of the indexes, so that no store
 * undoes another. */
void root_sets_write(root_sets *sets, uint32_t young)
{
    for (uint32_t i = 0; i < young; i++) {
        root_kind kind;
        do
            kind = (root_kind)(sets->turn++ % ROOT_KINDS);
        while (!sets->counts[kind]);
        uint32_t share = sets->counts[kind] / young;
        rw_word object = sets->host->array[TOWER_OLD_OBJECTS + i];
        sets->written[i] =
            (written_root){store(sets, kind, i * share + pick(share), object), object};
    }
    sets->written_count = young;
}

void root_sets_check(root_sets *sets)
{
    for (uint32_t i = 0; i < sets->written_count; i++) {
        rw_word now = *sets->written[i].slot;
        if (now == sets->written[i].was || now != sets->host->array[TOWER_OLD_OBJECTS + i])
            errx(EXIT_FAILURE, "a minor collection did not update a root that was written");
    }
    sets->written_count = 0;
}
