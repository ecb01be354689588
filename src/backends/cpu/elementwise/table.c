#include "backends/cpu/elementwise/table.h"

#include "backends/cpu/elementwise/affine.h"
#include "reference/reference.h"

enum { MOST_OPERANDS = 3 };

/* The values that the nodes so far read, other than constants and each other's results. */
typedef struct {
  int count;
  const value *values[TABLE_MOST_NODES * MOST_OPERANDS];
  int uses[TABLE_MOST_NODES * MOST_OPERANDS];
} frontier;

static bool is_scalar(const value *v) {
  double x;
  return value_scalar(v, &x);
}

static bool can_tabulate(const node *n) {
  if (!n || n->inputs.count > MOST_OPERANDS || n->outputs.count != 1) return false;
  const value *result = n->outputs.items[0];
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (v && !is_scalar(v) && !value_same_shape(v, result)) return false;
  }
  bool converts = n->op == OP_QUANTIZE_LINEAR || n->op == OP_DEQUANTIZE_LINEAR;
  /* These do not broadcast their first operand, so it must be one that varies. */
  if ((converts || n->inputs.count == 1) && is_scalar(n->inputs.items[0])) return false;
  return type_bits(result->type) <= 32 && (converts || op_get(n->op)->flags & OP_ELEMENTWISE);
}

static void add_operands(frontier *f, const node *n) {
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (!v || is_scalar(v)) continue;
    int place = 0;
    while (place < f->count && f->values[place] != v) place++;
    if (place == f->count) f->uses[f->count++] = 0;
    f->values[place] = v;
    f->uses[place]++;
  }
}

/* Takes out the value that was made last, all of whose users here have been seen. */
static const value *take_latest(frontier *f, bool *out_is_private) {
  int latest = 0;
  for (int i = 1; i < f->count; i++) {
    if (f->values[i]->id > f->values[latest]->id) latest = i;
  }
  const value *v = f->values[latest];
  *out_is_private = f->uses[latest] == v->uses;
  f->values[latest] = f->values[--f->count];
  f->uses[latest] = f->uses[f->count];
  return v;
}

/* Numbers are only a guide to the values' order, so a producer might be met before a user. */
static bool reads_any(const node *n, const node *const *nodes, int count) {
  for (int i = 0; i < n->inputs.count; i++) {
    for (int k = 0; n->inputs.items[i] && k < count; k++) {
      if (n->inputs.items[i]->producer == nodes[k]) return true;
    }
  }
  return false;
}

bool match_byte_function(const node *n, byte_function *out_function) {
  byte_function *f = out_function;
  f->source = NULL;
  if (!n || n->op != OP_QUANTIZE_LINEAR || !type_is_byte(n->outputs.items[0]->type)) return false;
  frontier edge = {0};
  bool owns_all = true, is_private;
  for (int count = 0; count < TABLE_MOST_NODES && can_tabulate(n);) {
    f->nodes[count++] = n;
    add_operands(&edge, n);
    if (edge.count == 0 || reads_any(n, f->nodes, count)) break;
    const value *v = take_latest(&edge, &is_private);
    owns_all &= is_private;
    if (edge.count == 0 && type_is_byte(v->type)) {
      f->source = v;
      f->owns_source = owns_all;
      f->count = count;
      if (!owns_all) break; /* It is made anyway. */
    }
    n = v->producer;
  }
  return f->source != NULL;
}

static tensor list_of(const value *v, int64_t count, const void *data) {
  return (tensor){
      .type = v->type, .rank = 1, .shape = {count}, .strides = {1}, .data = (void *)data};
}

void byte_function_tabulate(graph *g, const byte_function *f, uint8_t out_table[BYTE_VALUES]) {
  uint8_t source[BYTE_VALUES];
  uint32_t results[TABLE_MOST_NODES][BYTE_VALUES];
  for (int i = 0; i < BYTE_VALUES; i++) source[i] = (uint8_t)i;
  for (int i = f->count - 1; i >= 0; i--) {
    const node *n = f->nodes[i];
    tensor inputs[MOST_OPERANDS] = {0};
    for (int k = 0; k < n->inputs.count; k++) {
      const value *v = n->inputs.items[k];
      if (!v) continue;
      inputs[k] = v == f->source ? list_of(v, BYTE_VALUES, source) : list_of(v, 1, v->data);
      for (int made = i + 1; made < f->count; made++) {
        if (f->nodes[made] == v->producer) inputs[k] = list_of(v, BYTE_VALUES, results[made]);
      }
    }
    tensor result = list_of(n->outputs.items[0], BYTE_VALUES, i ? (void *)results[i] : out_table);
    weft_status status =
        reference_run(&(reference_call){n->op, n->options, n->inputs.count, 1, inputs, &result});
    if (status != WEFT_OK) graph_fail(g, status, "could not evaluate %s", op_get(n->op)->name);
  }
}
