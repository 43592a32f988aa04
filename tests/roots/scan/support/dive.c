#include "tests/roots/scan/support/dive.h"

bool is_descending;
uint32_t sharing_depth;
static uint32_t deepest;

churn_move dive(uint32_t depth)
{
    if (!is_descending)
        return CHURN_RETURN;
    is_descending = depth < deepest;
    if (!is_descending)
        return CHURN_ACT;
    return depth + 1 == sharing_depth ? CHURN_CALL_SHARING : CHURN_CALL;
}

void prepare_dive(uint32_t depth, void (*act)(void))
{
    churn.choose = dive;
    churn.act = act;
    deepest = depth;
    is_descending = true;
}

void run_dive(uint32_t depth, void (*act)(void))
{
    prepare_dive(depth, act);
    churn_code();
    churn_enter();
}

uint64_t minor(void)
{
    churn_collect(true);
    return churn.frames_scanned;
}

rw_cursor cursor_at_depth(uint32_t depth)
{
    rw_cursor cursor;
    rw_cursor_start(&cursor, world.stack);
    do
        assert_quietly(rw_cursor_next(&cursor, &error));
    while (!cursor.frame.code || ((const churn_frame *)cursor.frame.sp)->depth != depth);
    return cursor;
}
