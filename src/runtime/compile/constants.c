#include "runtime/compile/constants.h"

/* The gathers, which move data of their first operand as a second one says. They read little of a
 * large table, and only as bytes. */
static bool picks_by_index(const step *s) {
  const op_def *def = op_get(s->node->op);
  return def->flags & OP_MOVES_DATA && def->operands[1].name;
}

bool constant_needs_alignment(const value *v, const step *reader) {
  return !reader || !picks_by_index(reader) || value_bytes(v) <= ALIGNED_CONSTANT_LIMIT;
}

/* Storage that is marked already is not written to, as other threads may be reading it. */
static void mark_needed(storage *home) {
  if (home && !home->needed) home->needed = true;
}

static bool must_unmap(const value *v, const plan_options *options) {
  return v->storage && !v->storage->heap && options->copy_weights;
}

/* Whether the constant is a small part of a block that could otherwise be freed. */
static bool holds_up_block(const value *v) {
  const storage *home = v->storage;
  return home && home->heap && !home->needed && value_bytes(v) < memory_size(home->heap) / 2;
}

static void copy_constant(const void *constant, int64_t part, void *to) {
  (void)part;
  (void)value_copy(constant, to); /* The store notices a stop. */
}

/* Nested graphs share the copies that their graph makes. A variant has a graph of its own, but
 * meets only storage that constant_keep_for_later has dealt with. So it copies only to align, and
 * that copy goes in the model's weight store. */
void constant_keep(plan *p, plan_buffer *b) {
  const value *v = b->value;
  b->data = v->data;
  if (must_unmap(v, &p->options) || holds_up_block(v)) {
    storage *copy = graph_copy_data(p->graph, v);
    if (copy) b->data = copy->heap;
    mark_needed(copy);
  } else if (b->needs_alignment && (uintptr_t)v->data % type_bytes(v->type, 1) != 0) {
    const weight_request request = {.bytes = value_bytes(v),
                                    .parts = 1,
                                    .pack = copy_constant,
                                    .context = v,
                                    .out_packed = &b->data,
                                    .method = ALIGNING_METHOD,
                                    .sources = {v}};
    weight_set_add(&p->weights, p->graph, "", &request);
  } else {
    mark_needed(v->storage);
  }
}

void constant_keep_for_later(graph *g, value *v, const plan_options *options) {
  if (must_unmap(v, options)) {
    storage *copy = graph_copy_data(g, v);
    if (!copy) return;
    v->data = copy->heap;
    v->storage = copy;
  }
  mark_needed(v->storage);
}
