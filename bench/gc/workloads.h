/* The workloads. Each allocator's file includes this, and then defines the operations that it
 * declares, so that they are inlined as they would be in a real program. */
#ifndef BENCH_GC_WORKLOADS_H
#define BENCH_GC_WORKLOADS_H

#include "bench/gc/trial.h"

#include <err.h>
#include <rootwalk/scope.h>
#include <stdlib.h>

typedef struct node {
    struct node *left, *right;
} node;

/* GCBench's nodes also have two integers, which it never uses. */
typedef enum node_kind { PLAIN, PADDED, NODE_KINDS } node_kind;

static inline size_t node_size(node_kind kind)
{
    return sizeof(node) + (kind == PADDED ? 2 * sizeof(int32_t) : 0);
}

/* These two return NULL if there is no memory. The node has no children. */
static inline node *allocate_node(node_kind kind);
static inline double *allocate_numbers(uint32_t count);
/* Makes an array of references roots, until it is let go. */
static inline void hold(rw_scope *scope, void *references, size_t count);
static inline void let_go(const rw_scope *scope);
/* A store into a node that may have been through a collection. */
static inline void attach(node *parent, node **slot, node *child);
/* The program has finished with these. */
static inline void drop_tree(node *tree);
static inline void drop_numbers(const double *numbers);

static inline node *new_node(node_kind kind)
{
    node *made = allocate_node(kind);
    if (!made)
        errx(EXIT_FAILURE, "no memory for a node");
    return made;
}

static node *build_upwards(node_kind kind, int depth)
{
    if (depth == 0)
        return new_node(kind);
    node *children[2] = {NULL, NULL};
    rw_scope scope;
    hold(&scope, children, 2);
    children[0] = build_upwards(kind, depth - 1);
    children[1] = build_upwards(kind, depth - 1);
    node *parent = new_node(kind);
    parent->left = children[0];
    parent->right = children[1];
    let_go(&scope);
    return parent;
}

/* Older nodes come to refer to newer ones. Returns `parent`, which may have moved. */
static node *build_downwards(node *parent, int depth)
{
    if (depth == 0)
        return parent;
    rw_scope scope;
    hold(&scope, (void *)&parent, 1);
    node *child = new_node(PADDED);
    attach(parent, &parent->left, child);
    child = new_node(PADDED);
    attach(parent, &parent->right, child);
    build_downwards(parent->left, depth - 1);
    build_downwards(parent->right, depth - 1);
    let_go(&scope);
    return parent;
}

static uint64_t count_nodes(const node *tree)
{
    return tree->left ? 1 + count_nodes(tree->left) + count_nodes(tree->right) : 1;
}

static uint64_t count_and_drop(node *tree)
{
    uint64_t count = count_nodes(tree);
    drop_tree(tree);
    return count;
}

uint64_t binary_trees(void)
{
    uint64_t checksum = count_and_drop(build_upwards(PLAIN, TREES_DEPTH + 1));
    node *lasting = build_upwards(PLAIN, TREES_DEPTH);
    rw_scope scope;
    hold(&scope, (void *)&lasting, 1);
    for (int depth = LEAST_DEPTH; depth <= TREES_DEPTH; depth += 2)
        for (uint64_t i = 0; i < trees_rounds(depth); i++)
            checksum += count_and_drop(build_upwards(PLAIN, depth));
    let_go(&scope);
    return checksum + count_and_drop(lasting);
}

uint64_t gcbench(void)
{
    uint64_t checksum = count_and_drop(build_upwards(PADDED, GCBENCH_STRETCH));
    node *lasting = build_downwards(new_node(PADDED), GCBENCH_DEPTH);
    rw_scope tree_scope, numbers_scope;
    hold(&tree_scope, (void *)&lasting, 1);
    double *numbers = allocate_numbers(GCBENCH_NUMBERS);
    if (!numbers)
        errx(EXIT_FAILURE, "no memory for the array");
    hold(&numbers_scope, (void *)&numbers, 1);
    for (uint32_t i = 0; i < GCBENCH_NUMBERS / 2; i++)
        numbers[i] = 1;

    for (int depth = LEAST_DEPTH; depth <= GCBENCH_DEPTH; depth += 2) {
        for (uint64_t i = 0; i < gcbench_rounds(depth); i++)
            checksum += count_and_drop(build_downwards(new_node(PADDED), depth));
        for (uint64_t i = 0; i < gcbench_rounds(depth); i++)
            checksum += count_and_drop(build_upwards(PADDED, depth));
    }

    for (uint32_t i = 0; i < GCBENCH_NUMBERS / 2; i++)
        checksum += (uint64_t)numbers[i];
    let_go(&numbers_scope);
    let_go(&tree_scope);
    drop_numbers(numbers);
    return checksum + count_and_drop(lasting);
}

#endif
