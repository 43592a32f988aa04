/* The workloads on jemalloc's malloc and free. */
#include "bench/gc/unmoving.h"

#include <jemalloc/jemalloc.h>

/* Calling into jemalloc by name proves that it is linked. */
void start_allocator(void)
{
    const char *version;
    size_t size = sizeof version;
    if (mallctl("version", (void *)&version, &size, NULL, 0))
        errx(EXIT_FAILURE, "jemalloc does not answer");
}

static inline node *allocate_node(node_kind kind)
{
    node *made = malloc(node_size(kind));
    if (made)
        *made = (node){NULL, NULL};
    return made;
}

static inline double *allocate_numbers(uint32_t count)
{
    return malloc(count * sizeof(double));
}

static inline void drop_tree(node *tree)
{
    if (tree->left) {
        drop_tree(tree->left);
        drop_tree(tree->right);
    }
    free(tree);
}

static inline void drop_numbers(const double *numbers)
{
    free((double *)numbers);
}
