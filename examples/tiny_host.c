/* A complete host for x86-64: one hand-assembled function, its map, and a copying collector that
 * moves every object at every allocation. It uses librootwalk alone. */
#include <err.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef struct cell {
    struct cell *forward, *next;
    long value;
} cell;

enum { CELLS = 1024, LENGTH = 100 };
static cell spaces[2][CELLS];
static cell *space = spaces[0];
static size_t used, moves;

static rw_runtime *runtime;
static rw_stack *stack;
static rw_error error;

static void check(rw_status status)
{
    if (status != RW_OK)
        errx(1, "%s", error.message);
}

static cell *copy(cell *old)
{
    if (old && !old->forward) {
        space[used] = *old;
        old->forward = &space[used++];
        moves++;
    }
    return old ? old->forward : NULL;
}

/* A batch's type says whether its slots are plain, tagged or narrow; these two calls follow it. */
static void copy_roots(void *context, const rw_batch *batch)
{
    (void)context;
    for (size_t i = 0; i < batch->count; i++)
        if (rw_batch_load(batch, i))
            rw_batch_store(batch, i, (uintptr_t)copy((cell *)rw_batch_load(batch, i)));
}

static void collect(void)
{
    cell *old = space;
    space = spaces[old == spaces[0]];
    used = 0;
    check(rw_scan(runtime, &(rw_visitor){.visit = copy_roots}, &error));
    for (size_t i = 0; i < used; i++)
        space[i].next = copy(space[i].next);
    rw_settle(runtime); /* derived pointers follow their bases */
    memset(old, 0xdb, sizeof spaces[0]);
}

/* Compiled code calls this through the exit stub. C code keeps its references in a scope. */
static cell *cons(cell *next)
{
    rw_scope scope;
    rw_scope_open(stack, &scope, &next, 1, RW_REF);
    collect();
    check(rw_scope_close(stack, &scope, &error));
    if (used == CELLS)
        errx(1, "the heap is full");
    space[used] = (cell){NULL, next, 0};
    return &space[used++];
}

/* cell *grow(cell *list): returns a new first cell whose value is 1 more than the old one's, which
 * it doubles. Across the call, `list` is in rbx and &list->value in a slot. */
/* clang-format off */
static const uint8_t grow[] = {
    0x55,                               /*    push rbp                  */
    0x48, 0x89, 0xe5,                   /*    mov  rbp, rsp             */
    0x53,                               /*    push rbx                  */
    0x48, 0x89, 0xfb,                   /*    mov  rbx, rdi             */
    0x48, 0x8d, 0x47, 0x10,             /*    lea  rax, [rdi+16]        */
    0x50,                               /*    push rax                  */
    0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, /*    mov  r11, cons            */
    0x45, 0x31, 0xd2,                   /*    xor  r10d, r10d           */
    0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, /*    mov  rax, rw_exit_stub    */
    0xff, 0xd0,                         /*    call rax                  */
    0x48, 0x8b, 0x4b, 0x10,             /*    mov  rcx, [rbx+16]        */
    0x5a,                               /*    pop  rdx                  */
    0x48, 0x01, 0x0a,                   /*    add  [rdx], rcx           */
    0x48, 0xff, 0xc1,                   /*    inc  rcx                  */
    0x48, 0x89, 0x48, 0x10,             /*    mov  [rax+16], rcx        */
    0x5b,                               /*    pop  rbx                  */
    0x5d,                               /*    pop  rbp                  */
    0xc3,                               /*    ret                       */
};
/* clang-format on */
enum { CONS_AT = 15, STUB_AT = 28, CALL_END = 38 };

static void register_grow(const void *code)
{
    rw_builder *builder = rw_builder_create(NULL);
    rw_builder_safepoint(builder, CALL_END, 0);
    rw_builder_root(builder, rw_in_register(RW_RBX), RW_REF);
    rw_builder_derived(builder, rw_in_slot(RW_RBP, -16), rw_in_register(RW_RBX));

    /* Offsets in a step are from the frame base, which is just above the return address. */
    const rw_save saves[] = {{RW_RBP, -16}, {RW_RBX, -24}};
    rw_body body = {
        .name = "grow",
        .size = sizeof grow,
        .step = rw_frame_pointer_step(32, saves, 2),
    };
    rw_map *map;
    check(rw_builder_finish(builder, &body, &map, &error));
    check(rw_code_register(runtime, code, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
}

int main(void)
{
    check(rw_runtime_create(NULL, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));

    uint8_t *code = mmap(NULL, sizeof grow, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        err(1, "mmap");
    memcpy(code, grow, sizeof grow);
    memcpy(code + CONS_AT, &(rw_word){(rw_word)cons}, sizeof(rw_word));
    memcpy(code + STUB_AT, &(rw_word){(rw_word)rw_exit_stub}, sizeof(rw_word));
    if (mprotect(code, sizeof grow, PROT_READ | PROT_EXEC) != 0)
        err(1, "mprotect");
    register_grow(code);

    const rw_signature signature = {(const rw_type[]){RW_REF}, 1};
    rw_word list = (rw_word)cons(NULL);
    for (int i = 0; i < LENGTH; i++)
        list = rw_enter(stack, code, &signature, &list).integers[0];

    long sum = 0;
    for (const cell *at = (const cell *)list; at; at = at->next)
        sum += at->value;
    printf("sum %ld, after %zu moves\n", sum, moves);
    rw_runtime_destroy(runtime);
    return 0;
}
