/* This file chooses the mutator's moves for a descent. */
#include "tests/roots/scan/support/descent.h"

bool is_descending;
uint32_t sharing_depth;
static uint32_t deepest;

mutator_move descend(uint32_t depth)
{
    if (!is_descending)
        return MOVE_RETURN;
    is_descending = depth < deepest;
    if (!is_descending)
        return MOVE_ACT;
    return depth + 1 == sharing_depth ? MOVE_CALL_SHARING : MOVE_CALL;
}

void prepare_descent(uint32_t depth, void (*act)(void))
{
    mutator.choose = descend;
    mutator.act = must_run(act);
    deepest = depth;
    is_descending = true;
}

void run_descent(uint32_t depth, void (*act)(void))
{
    prepare_descent(depth, act);
    mutator_code();
    enter_mutator();
}

uint64_t minor(void)
{
    collect_generations(true);
    return mutator.frames_scanned;
}

rw_cursor cursor_at_depth(uint32_t depth)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, fixture.stack);
    do
        assert_quietly(rw_cursor_next(&cursor, &error));
    while (!cursor.frame.code || ((const mutator_frame *)cursor.frame.sp)->depth != depth);
    return cursor;
}
