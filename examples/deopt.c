/* Deoptimises a hand-assembled x86-64 frame, once at a guard and once lazily. The program is
 *
 *     total(count) = cost(count) + shipping
 *     cost(count)  = abs(count) * price()
 *
 * Its compiled form inlines `cost`, and assumes that `count` is not negative and `shipping` 5. */
#include <err.h>
#include <rootwalk/rootwalk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { TOTAL, COST };             /* methods */
enum { BEFORE_CALL, AFTER_CALL }; /* positions in each */
enum { REASON_SHIPPING_CHANGED = 1 };

static rw_stack *stack;
static rw_error error;
static long shipping = 5;
static bool shipping_will_rise;

static void check(rw_status status)
{
    if (status != RW_OK)
        errx(1, "%s", error.message);
}

/* Breaks an assumption of frames that are running, so it marks them. */
static void raise_shipping(void)
{
    shipping = 7;
    rw_cursor cursor;
    rw_cursor_start(&cursor, stack);
    while (rw_cursor_next(&cursor, &error))
        if (cursor.frame.kind == RW_FRAME_COMPILED)
            check(rw_frame_mark(&cursor, REASON_SHIPPING_CHANGED, &error));
    check(cursor.status);
}

static long price(void)
{
    if (shipping_will_rise)
        raise_shipping();
    return 10;
}

/* The interpreter's frames. Each goes on with what its callee returned. */
typedef struct frame {
    rw_inlined call;
    long count;
} frame;

static long interpret(frame at, long returned)
{
    printf("  interpreting %s from position %u\n", at.call.name, at.call.position);
    if (at.call.method == TOTAL)
        return returned + shipping;
    return labs(at.count) * (at.call.position == BEFORE_CALL ? price() : returned);
}

static void deoptimize(void *context, rw_stack *running, rw_deopt *deopt, rw_result *result)
{
    (void)context;
    (void)running;
    if (deopt->failure)
        errx(1, "%s", deopt->failure->message);
    frame frames[2];
    uint32_t depth = deopt->level_count;
    for (uint32_t i = 0; i < depth; i++) {
        const rw_deopt_level *level = &deopt->levels[i];
        frames[i] = (frame){level->call, level->local_count ? (long)level->locals[0].word : 0};
    }
    long returned = (long)deopt->result.integers[0];
    rw_deopt_consume(deopt);
    while (depth > 0)
        returned = interpret(frames[--depth], returned);
    result->integers[0] = (rw_word)returned;
}

/* clang-format off */
static const uint8_t total[] = {
    0x53,                               /*    push rbx                  */
    0x48, 0x89, 0xfb,                   /*    mov  rbx, rdi             */
    0x48, 0x85, 0xff,                   /*    test rdi, rdi             */
    0x79, 0x0c,                         /*    jns  1f                   */
    0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, /*    mov  rax, rw_guard_stub   */
    0xff, 0xd0,                         /*    call rax                  */
    0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, /* 1: mov  r11, price           */
    0x45, 0x31, 0xd2,                   /*    xor  r10d, r10d           */
    0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, /*    mov  rax, rw_exit_stub    */
    0xff, 0xd0,                         /*    call rax                  */
    0x48, 0x0f, 0xaf, 0xc3,             /*    imul rax, rbx             */
    0x48, 0x83, 0xc0, 0x05,             /*    add  rax, 5               */
    0x5b,                               /*    pop  rbx                  */
    0xc3,                               /*    ret                       */
};
/* clang-format on */
enum { GUARD_AT = 11, GUARD_END = 21, PRICE_AT = 23, STUB_AT = 36, CALL_END = 46 };

/* At both safepoints `total` is waiting for `cost`, whose local 0 is in rbx. */
static void add_safepoint(rw_builder *builder, uint32_t offset, uint32_t position_in_cost)
{
    rw_builder_safepoint(builder, offset, AFTER_CALL);
    rw_builder_inlined(builder, &(rw_inlined){"cost", COST, position_in_cost});
    rw_builder_value(builder,
                     &(rw_value){RW_VALUE_STORED, RW_INT, sizeof(long), rw_in_register(RW_RBX),
                                 .role = RW_ROLE_LOCAL, .owner = 1, .index = 0});
}

static const void *compile_total(rw_runtime *runtime)
{
    uint8_t *code = mmap(NULL, sizeof total, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        err(1, "mmap");
    memcpy(code, total, sizeof total);
    memcpy(code + GUARD_AT, &(rw_word){(rw_word)rw_guard_stub}, sizeof(rw_word));
    memcpy(code + PRICE_AT, &(rw_word){(rw_word)price}, sizeof(rw_word));
    memcpy(code + STUB_AT, &(rw_word){(rw_word)rw_exit_stub}, sizeof(rw_word));
    if (mprotect(code, sizeof total, PROT_READ | PROT_EXEC) != 0)
        err(1, "mprotect");

    rw_builder *builder = rw_builder_create(NULL);
    add_safepoint(builder, GUARD_END, BEFORE_CALL);
    add_safepoint(builder, CALL_END, AFTER_CALL);
    rw_body body = {"total",
                    sizeof total,
                    {RW_RSP, 16, 16, -8, 1, .saves = &(rw_save){RW_RBX, -16}},
                    .method = TOTAL};
    rw_map *map;
    check(rw_builder_finish(builder, &body, &map, &error));
    check(rw_code_register(runtime, code, map, NULL, &error));
    rw_map_destroy(map);
    rw_builder_destroy(builder);
    return code;
}

static void print_total(const void *code, long count)
{
    const rw_signature signature = {(const rw_type[]){RW_INT}, 1};
    rw_result result = rw_enter(stack, code, &signature, &(rw_word){(rw_word)count});
    printf("total(%ld) = %ld\n", count, (long)result.integers[0]);
}

int main(void)
{
    rw_runtime *runtime;
    check(rw_runtime_create(&(rw_runtime_options){.deoptimize = deoptimize}, &runtime, &error));
    check(rw_stack_create(runtime, &stack, &error));
    const void *code = compile_total(runtime);
    print_total(code, 3);
    print_total(code, -4);
    shipping_will_rise = true;
    print_total(code, 3);
    rw_runtime_destroy(runtime);
    return 0;
}
