/* What a compiler calls, as it emits a body, to make its map. One thread at a time per builder.
 *
 * Only rw_builder_finish reports errors, so the calls before it need no checks, and the frame's
 * size need not be known until then. Everything passed in is copied. */
#ifndef ROOTWALK_BUILDER_H
#define ROOTWALK_BUILDER_H

#include <rootwalk/map.h>

RW_BEGIN_DECLS

typedef struct rw_builder rw_builder;

/* Returns NULL when out of memory. The calls below accept that, and finishing reports it. */
rw_builder *rw_builder_create(const rw_allocator *allocator);
/* Accepts NULL. Maps that it made stay. */
void rw_builder_destroy(rw_builder *builder);

/* Begins the safepoint of the call that returns to `offset`. For a safepoint at a faulting
 * instruction, give that instruction's offset plus 1. Safepoints may come in any order.
 * `position` is the host's own, such as a bytecode offset; the cursor gives it back. */
void rw_builder_safepoint(rw_builder *builder, uint32_t offset, uint32_t position);

/* Adds a root to the current safepoint; naming one twice is harmless. A register must be
 * callee-saved unless the call is to rw_poll_stub. Outgoing stack arguments are the callee's to
 * name, not this frame's. */
void rw_builder_root(rw_builder *builder, rw_location location, rw_type type);

/* Adds a derived pointer to the current safepoint, where `base` must be a root. */
void rw_builder_derived(rw_builder *builder, rw_location location, rw_location base);

/* Adds the roots of an object that lies in the frame at `slot`, with a word for each field.
 * Pointers to it may be roots like any other, in any newer frame: see rw_stack_allow_objects.
 * Deoptimisation ends the frame, so values must give such an object as a removed one. */
void rw_builder_object(rw_builder *builder, rw_location slot, const rw_type *fields,
                       uint32_t field_count);

/* Adds the next inline level to the current safepoint: a call that was inlined in the level before.
 * Put whatever owns the function in the body's table of references. */
void rw_builder_inlined(rw_builder *builder, const rw_inlined *call);

/* Adds a value to the current safepoint, in any order. A stored reference becomes a root too. */
void rw_builder_value(rw_builder *builder, const rw_value *value);

/* Overrides the body's step at the current safepoint: pushed arguments, or a frame not yet built.
 */
void rw_builder_step(rw_builder *builder, const rw_step *step);

/* Adds a rule (see rw_rule). Rules must ascend. */
void rw_builder_rule(rw_builder *builder, uint32_t offset, const rw_step *step);

/* Makes the map, which the caller destroys, and leaves the builder as it was.
 * Fails with RW_ERR_MAP, RW_ERR_LIMIT, RW_ERR_USAGE or RW_ERR_MEMORY. */
rw_status rw_builder_finish(const rw_builder *builder, const rw_body *body, rw_map **map,
                            rw_error *error);

RW_END_DECLS

#endif
