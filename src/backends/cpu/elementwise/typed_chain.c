/* The step that runs a chain of recipes, over pieces that fit the first-level cache. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/program.h"
#include "backends/cpu/elementwise/recipe.h"

enum { PIECE_BYTES = 4096 };

_Static_assert((int)CHAIN_MAX_LEAVES < TILING_OPERANDS, "a tiling holds the leaves and the result");
_Static_assert(CHAIN_MAX_LINKS *PIECE_BYTES <= TYPED_SPARE_BYTES, "each link can have a place");

typedef struct {
  recipe how;
  int operand_count, operands[3]; /* the chain's slots */
  int place;                      /* which piece of the spare memory holds its result */
} typed_link;

typedef struct {
  int leaf_count, count, piece; /* the last is in elements */
  int leaf_sizes[CHAIN_MAX_LEAVES], result_size;
  double cycles;
  typed_link links[];
} typed_chain;

static void run_links(const typed_run *whole) {
  const typed_chain *c = whole->context;
  const void *slots[CHAIN_MAX_LEAVES + CHAIN_MAX_LINKS];
  typed_run r = *whole;
  for (int64_t at = 0; at < whole->count; at += c->piece) {
    r.count = min_i64(c->piece, whole->count - at);
    for (int i = 0; i < c->leaf_count; i++) {
      slots[i] = (const char *)whole->in[i] + (whole->uniform >> i & 1 ? 0 : at * c->leaf_sizes[i]);
    }
    for (int i = 0; i < c->count; i++) {
      const typed_link *link = &c->links[i];
      r.context = &link->how;
      r.uniform = 0;
      for (int k = 0; k < link->operand_count; k++) {
        r.in[k] = slots[link->operands[k]];
        r.uniform |= (whole->uniform >> link->operands[k] & 1) << k;
      }
      slots[CHAIN_MAX_LEAVES + i] = r.out = i + 1 < c->count
                                                ? whole->spare + (int64_t)link->place * PIECE_BYTES
                                                : (char *)whole->out + at * c->result_size;
      link->how.function(&r);
    }
  }
}

static weft_status run_chain(step_call *call) {
  const typed_chain *c = call->step->compiled;
  tensor operands[1 + CHAIN_MAX_LEAVES];
  operands[0] = call->outputs[0];
  for (int i = 0; i < c->leaf_count; i++) operands[1 + i] = call->inputs[i];
  typed_map_costing(call, operands, 1 + c->leaf_count, run_links, c, c->cycles);
  return WEFT_OK;
}

static const step_kind chain_kind = {
    .name = "typed elementwise", .bind = typed_map_bind, .run = run_chain};

static bool has_floats(const node *n) {
  bool found = type_is_float(n->outputs.items[0]->type);
  for (int i = 0; i < n->inputs.count; i++) found |= type_is_float(n->inputs.items[i]->type);
  return found;
}

/* A float program could run logic too, but at four times the width. */
static bool accepts(const node *n) {
  return (!program_accepts(n) || !has_floats(n)) && recipe_of(&cpu_kernels_portable, n).function;
}

static bool ends_float_chain(const node *n) {
  if (!program_accepts(n)) return false;
  chain c;
  chain_collect(n, program_accepts, &c);
  bool found = false;
  for (int i = 0; i < c.link_count; i++) found |= has_floats(c.links[i].node);
  return found;
}

/* No kernel writes over its operands, so a place is free only after its last reader. */
static void assign_places(typed_chain *c) {
  int last_use[CHAIN_MAX_LEAVES + CHAIN_MAX_LINKS] = {0}, free_from[CHAIN_MAX_LINKS] = {0};
  for (int i = 0; i < c->count; i++) {
    for (int k = 0; k < c->links[i].operand_count; k++) last_use[c->links[i].operands[k]] = i;
  }
  for (int i = 0; i < c->count; i++) {
    while (free_from[c->links[i].place] > i) c->links[i].place++;
    free_from[c->links[i].place] = last_use[CHAIN_MAX_LEAVES + i] + 1;
  }
}

bool cpu_lower_typed_chain(lowering *l, const node *n) {
  if (!accepts(n) || ends_float_chain(n)) return false;
  chain found;
  chain_collect(n, accepts, &found);
  step *s = lowering_add_step(l, &chain_kind, n, found.leaf_count, 1,
                              sizeof(typed_chain) + (size_t)found.link_count * sizeof(typed_link));
  if (!s) return true;
  typed_chain *c = s->compiled;
  c->leaf_count = found.leaf_count;
  c->count = found.link_count;
  int64_t widest = c->result_size = type_bits(n->outputs.items[0]->type) / 8;
  for (int i = 0; i < c->leaf_count; i++) {
    s->inputs[i] = view_strided(l->graph, found.leaves[i]);
    c->leaf_sizes[i] = type_bits(found.leaves[i]->type) / 8;
  }
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  for (int i = 0; i < c->count; i++) {
    typed_link *link = &c->links[i];
    link->how = recipe_of(cpu_kernels_of(l->device), found.links[i].node);
    link->operand_count = found.links[i].node->inputs.count;
    memcpy(link->operands, found.links[i].operands, sizeof link->operands);
    widest = max_i64(widest, max_i64(type_bits(link->how.type), type_bits(link->how.result)) / 8);
    c->cycles += link->how.cycles + (i ? 0.2 : 0);
  }
  /* A recipe that works in 64 bits fills its temporaries with more than it reads. */
  c->piece = (int)min_i64(PIECE_BYTES / widest, PIECE_BYTES / 4);
  assign_places(c);
  return true;
}
