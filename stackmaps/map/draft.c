/* Empties and frees a draft's vectors. */
#include "stackmaps/map/draft.h"

void rw_draft_begin(rw_map *draft, const char *name, size_t name_length)
{
#define EMPTY(vector, type) (draft->vector.count = 0)
    RW_EACH_MAP_VECTOR(EMPTY);
    draft->out_of_memory = false;
    char *copy = rw_draft_extend(draft, &draft->name, name_length + 1, 1);
    if (copy) {
        memcpy(copy, name, name_length);
        copy[name_length] = '\0';
    }
    draft->body.name = copy;
}

void rw_draft_free(rw_map *draft)
{
#define FREE(vector, type) rw_vector_free(&draft->vector, &draft->allocator, sizeof(type))
    RW_EACH_MAP_VECTOR(FREE);
}
