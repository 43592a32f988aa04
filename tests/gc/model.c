/* A random object graph is mutated in the heap and in a model that never moves, and compared. */
#include "tests/gc/support/graph.h"
#include "tests/gc/support/recursion.h"

enum { RARE_COUNT = 8 };

typedef struct tagging {
    rw_format format;
    rw_word first_tag, tag_step, immediate_tag;
} tagging;

static const tagging taggings[] = {
    {{1, 0, 0, UINT64_MAX, 0, 0}, 0, 0, 1},
    {{7, 1, 3, ~UINT64_C(7), 0, 0}, 1, 1, 4},
    {{UINT64_C(0xffff) << 48, UINT64_C(0xfffc) << 48, UINT64_C(0xffff) << 48,
      (UINT64_C(1) << 48) - 1, 0, 0},
     UINT64_C(0xfffc) << 48,
     UINT64_C(1) << 48,
     UINT64_C(0x4000) << 48},
};

static heap_fixture f;
static const tagging *tags;

/* The fixture's plain roots, and as many tagged ones. */
static rw_word tagged_roots[ROOT_COUNT];
static value root_values[2 * ROOT_COUNT];

/* The steps run in the newest of these compiled frames. */
static const frames *stack;
static rw_type frame_type;
static value frame_values[MOST_FRAMES];

/* Roots of the rarer kinds. Each should hold its target's address plus `offset`. */
typedef enum rare_kind { PINNED, AMBIGUOUS, INTERIOR, WEAK, RARE_KINDS } rare_kind;

typedef struct rare_root {
    rw_word *slot;
    node *target;
    rw_word offset, written;
} rare_root;

static rw_word rare_slots[WEAK][RARE_COUNT];
static rare_root rare_roots[RARE_KINDS][RARE_COUNT];

static rw_word *root_slot(size_t root)
{
    return root < ROOT_COUNT ? &f.roots[root].word : &tagged_roots[root - ROOT_COUNT];
}

static rw_type root_type(size_t root)
{
    return root < ROOT_COUNT ? RW_REF : RW_TAGGED;
}

/* Favours both ends, so that stores into a long object are met again. */
static size_t random_word_of(const node *of)
{
    size_t word = random_below(random_below(2) && of->words > 4 ? 4 : (uint32_t)of->words);
    return random_below(2) ? word : of->words - 1 - word;
}

/* The end of a random walk from a root. Its node may be NULL. */
static pair random_object(void)
{
    size_t root = random_below(2 * ROOT_COUNT);
    pair at = follow(root_values[root], *root_slot(root));
    if (random_below(16) == 0)
        at = follow(frame_values[stack->count - 1], *stack->slots[stack->count - 1]);
    for (uint32_t steps = random_below(24); steps && at.node && at.node->words; steps--) {
        size_t word = random_word_of(at.node);
        if (at.node->values[word].target)
            at = follow(at.node->values[word], at.object[word]);
    }
    return at;
}

/* Stores a reference to `target` if the slot can hold one, and now and then something that only
 * looks like one. */
static value write_slot(rw_word *slot, rw_type type, pair target)
{
    static const rw_word foreign[2];
    rw_word address = target.node ? (rw_word)target.object : 0;
    rw_word tag = type == RW_TAGGED ? tags->first_tag + random_below(3) * tags->tag_step : 0;
    value model = {target.node, tag};
    if (type > RW_TAGGED)
        model = (value){NULL, address};
    else if (type == RW_TAGGED && random_below(8) == 0)
        model = (value){NULL, address | tags->immediate_tag};
    else if (!target.node && random_below(2))
        model = (value){NULL, (rw_word)&foreign[1] | tag};
    *slot = model.target ? address | tag : model.bits;
    return model;
}

static void link_from_root(pair target)
{
    size_t root = random_below(2 * ROOT_COUNT);
    root_values[root] = write_slot(root_slot(root), root_type(root), target);
}

static void link_from_object(pair target)
{
    pair from = random_object();
    if (!from.node || !from.node->words) {
        link_from_root(target);
        return;
    }
    size_t word = random_word_of(from.node);
    rw_type type = type_at(from.node, word);
    from.node->values[word] = write_slot(&from.object[word], type, target);
    if (type <= RW_TAGGED && target.node)
        rw_write_barrier(f.mutator, from.object, &from.object[word], target.object);
}

static pair allocate(void)
{
    node *made = new_node();
    rw_word *object = new_object(&f, &made->kind->of, made->length);
    for (uint32_t stores = made->words ? random_below(6) : 0; stores; stores--) {
        size_t word = random_word_of(made);
        made->values[word] = write_slot(&object[word], type_at(made, word), random_object());
    }
    return (pair){made, object};
}

static void add_rare_roots(void)
{
    static const rw_type types[] = {RW_PINNED, RW_AMBIGUOUS, RW_INTERIOR};
    for (rare_kind of = PINNED; of < WEAK; of++)
        assert_ok(rw_globals_add(f.runtime, rare_slots[of], RARE_COUNT, types[of], NULL, &error));
    for (rare_kind of = PINNED; of < RARE_KINDS; of++)
        for (size_t i = 0; i < RARE_COUNT; i++)
            rare_roots[of][i].slot =
                of == WEAK ? new_handle(&f, RW_HANDLE_WEAK, NULL).slot : &rare_slots[of][i];
}

static void set_rare_root(rare_root *root, node *target, rw_word address, rw_word offset)
{
    *root->slot = address + offset;
    *root = (rare_root){root->slot, target, offset, address + offset};
}

static void link_from_rare_root(pair target)
{
    rare_kind of = (rare_kind)random_below(RARE_KINDS);
    rare_root *root = &rare_roots[of][random_below(RARE_COUNT)];
    if (!target.node) {
        set_rare_root(root, NULL, 0, 0);
        return;
    }
    uint32_t size = (uint32_t)(target.node->words * sizeof(rw_word));
    rw_word offset = random_below(4) ? random_below(size + 1) : size;
    set_rare_root(root, target.node, (rw_word)target.object,
                  of == AMBIGUOUS || of == INTERIOR ? offset : 0);
}

/* A word near where an object is, was or will be. */
static void write_noise(void)
{
    rw_word near = (rw_word)random_old_address();
    if (random_below(2))
        near = random_below(2) ? f.mutator->cursor : (rw_word)random_object().object;
    set_rare_root(&rare_roots[AMBIGUOUS][random_below(RARE_COUNT)], NULL, near,
                  (rw_word)random_below(256) - 128);
}

static void clear_rare_roots(rare_kind of)
{
    for (size_t i = 0; i < RARE_COUNT; i++)
        set_rare_root(&rare_roots[of][i], NULL, 0, 0);
}

static void compare_rare_roots(void)
{
    for (rare_kind of = PINNED; of < WEAK; of++) {
        for (const rare_root *root = rare_roots[of]; root < rare_roots[of] + RARE_COUNT; root++) {
            require(*root->slot == root->written || (of == INTERIOR && root->target));
            if (root->target)
                compare_word((value){root->target, 0}, *root->slot - root->offset);
        }
    }
}

/* Returns the bytes that are reachable. */
static size_t compare(bool is_exact)
{
    begin_comparison();
    for (size_t root = 0; root < sizeof root_values / sizeof *root_values; root++)
        compare_word(root_values[root], *root_slot(root));
    for (size_t frame = 0; frame < stack->count; frame++)
        compare_word(frame_values[frame], *stack->slots[frame]);
    compare_rare_roots();
    size_t bytes = compare_reachable();
    for (const rare_root *root = rare_roots[WEAK]; root < rare_roots[WEAK] + RARE_COUNT; root++)
        compare_weak(root->target, (const rw_word *)*root->slot, is_exact);
    return bytes;
}

static void step(void)
{
    uint32_t choice = random_below(1000);
    if (choice < 550)
        link_from_object(allocate());
    else if (choice < 600)
        link_from_root(allocate());
    else if (choice < 950)
        link_from_object(random_object());
    else if (choice < 970)
        link_from_root(random_object());
    else if (choice < 997)
        require(rw_heap_stress(f.heap, &error) == RW_OK);
    else
        collect(&f, choice == 999 ? RW_COLLECT_FULL : RW_COLLECT_MINOR);
}

static void rare_step(void)
{
    uint32_t choice = random_below(100);
    if (choice < 45) {
        link_from_rare_root(random_object());
    } else if (choice < 80) {
        pair made = allocate();
        link_from_rare_root(made);
        link_from_object(made);
    } else if (choice < 98) {
        write_noise();
    } else {
        clear_rare_roots(PINNED);
        clear_rare_roots(AMBIGUOUS);
    }
}

static int steps_left;
static uint32_t rare_odds; /* 0 if nothing is ever pinned, which takes other paths */

static void link_from_frame(void)
{
    pair target = random_below(4) ? allocate() : random_object();
    if (rare_odds && random_below(rare_odds) == 0)
        link_from_rare_root(target);
    size_t top = stack->count - 1;
    frame_values[top] = write_slot(stack->slots[top], frame_type, target);
}

/* Takes a step, and then calls or returns. The stack tends to one height for a while. */
static bool take_turn(frames *now)
{
    static uint32_t height;
    stack = now;
    if (!steps_left)
        return false;
    steps_left--;
    uint64_t before = collections(&f);
    if (rare_odds && random_below(rare_odds) == 0)
        rare_step();
    else if (random_below(8) == 0)
        link_from_frame();
    else
        step();
    if (collections(&f) != before)
        compare(false);
    if (random_below(200) == 0)
        height = random_below(200);
    frame_values[now->count] = (value){0};
    return now->count == 1 || random_below(4) < (now->count < height ? 3 : 1);
}

static void run(int seed, rw_stress stress, int steps)
{
    seed_random(seed);
    tags = &taggings[seed % 3];
    rw_heap_options options = {.nursery_size = 1,
                               .stress = stress,
                               .seed = random_word(),
                               .uses_watermarks = seed % 5 != 0};
    open_heap_with_format(&f, options, tags->format);
    assert_ok(rw_globals_add(f.runtime, tagged_roots, ROOT_COUNT, RW_TAGGED, NULL, &error));
    open_graph(f.heap);
    add_rare_roots();
    steps_left = steps;
    rare_odds = seed % 2 == 0 ? 0 : stress ? 10 : 100;
    frame_type = random_below(2) ? RW_REF : RW_TAGGED;
    run_recursion(&f, frame_type, take_turn);
    clear_rare_roots(AMBIGUOUS);
    collect(&f, RW_COLLECT_FULL);
    ck_assert_uint_eq(stats(&f).bytes_used, compare(true));
    ck_assert_uint_gt(stats(&f).objects_moved, 0);
    ck_assert((stats(&f).minor_collections == 0) == (stress == RW_STRESS_FULL));
    close_heap(&f);
    close_graph();
}

START_TEST(heap_matches_its_model)
{
    run(_i, RW_STRESS_OFF, MAX_NODES);
}
END_TEST

START_TEST(heap_matches_its_model_under_mixed_stress)
{
    run(_i, RW_STRESS_MIXED, 1500);
}
END_TEST

START_TEST(heap_matches_its_model_under_full_stress)
{
    run(_i, RW_STRESS_FULL, 1000);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gc model");
    add_property(add_case(suite, "plain"), heap_matches_its_model, 36);
    add_property(add_case(suite, "mixed"), heap_matches_its_model_under_mixed_stress, 18);
    add_property(add_case(suite, "full"), heap_matches_its_model_under_full_stress, 12);
    return suite;
}
