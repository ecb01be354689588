/* scatterElements and scatterND. Updates that meet apply in order, so each place in the result
 * belongs to one thread. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/map.h"
#include "backends/cpu/parallel/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/select/indexer.h"
#include "graph/ops/indexing.h"
#include "reference/access.h"

/* An item of LARGE_BYTES pays for a call of its own. Threads whose places are closer than
 * APART_BYTES would fight over cache lines. */
enum { LARGE_BYTES = 64, APART_BYTES = 256 };

/* The signature of the `scatter` kernel. */
typedef void update_function(char *table, const char *updates, const int64_t *offsets,
                             int64_t count, int64_t bytes);

#define DEFINE_UPDATE(name, type, result, stays)                                            \
  static void name(char *table, const char *updates, const int64_t *offsets, int64_t count, \
                   int64_t bytes) {                                                         \
    typedef type loose __attribute__((aligned(1)));                                         \
    for (int64_t at = 0; at < bytes; at += (int)sizeof(type)) {                             \
      for (int64_t i = 0; i < count; i++) {                                                 \
        loose *to = (loose *)(table + offsets[i] + at);                                     \
        const type a = *to, b = *(const loose *)(updates + i * bytes + at);                 \
        if (!(stays)) *to = (type)(result);                                                 \
      }                                                                                     \
    }                                                                                       \
  }

/* Sums and products are made in the type `wrapping`. A NaN in either operand passes. */
#define DEFINE_UPDATES(type, wrapping, is_nan)                      \
  DEFINE_UPDATE(add_##type, type, (wrapping)a + (wrapping)b, false) \
  DEFINE_UPDATE(mul_##type, type, (wrapping)a *(wrapping)b, false)  \
  DEFINE_UPDATE(max_##type, type, a > b ? a : b, is_nan)            \
  DEFINE_UPDATE(min_##type, type, a < b ? a : b, is_nan)
DEFINE_UPDATES(float, float, isnan(a))
DEFINE_UPDATES(double, double, isnan(a))
DEFINE_UPDATES(int32_t, uint32_t, false)
DEFINE_UPDATES(int64_t, uint64_t, false)
DEFINE_UPDATES(uint8_t, uint32_t, false)

#define UPDATES(type) \
  { add_##type, mul_##type, max_##type, min_##type }

/* NULL for a reduction that is left to the reference evaluator. */
static update_function *update_function_of(const device *d, const node *n) {
  static update_function *const reductions[][4] = {
      UPDATES(float), UPDATES(double), UPDATES(int32_t), UPDATES(int64_t), UPDATES(uint8_t)};
  static const data_type types[] = {WEFT_FLOAT32, WEFT_FLOAT64, WEFT_INT32, WEFT_INT64, WEFT_UINT8};
  const scatter_mode mode = ((const scatter_options *)n->options)->reduction;
  if (mode == SCATTER_REPLACE) return cpu_kernels_of(d)->copy->scatter;
  for (int i = 0; i < COUNT_OF(types); i++) {
    if (types[i] == n->outputs.items[0]->type) return reductions[i][mode - SCATTER_ADD];
  }
  return NULL;
}

typedef struct {
  indexer x;
  update_function *update;
  map_function *map; /* for large items of floats */
  int64_t tasks;
  /* The axis that tasks divide; or -1 if each sees all items, and owns a part of the table. */
  int axis;
} scattering;

typedef struct {
  scattering *s;
  const char *begin, *end; /* the part of the table */
} owner;

/* One row that replaces floats along one axis, as in MaxUnpool, needs no list of offsets. This
 * gives false for any other tile, and at an index that is negative or too large; replacing can
 * start again. */
static bool replace_words(const scattering *s, const raw_plane *tile, int64_t columns) {
  const raw_plane indices = tile[INDEXER_INDICES], items = tile[INDEXER_ITEMS],
                  table = tile[INDEXER_TABLE];
  if (((const scatter_options *)s->x.call->options)->reduction != SCATTER_REPLACE ||
      s->x.operands[INDEXER_INDICES].type != WEFT_INT64 || indices.column_stride != 1 ||
      s->x.depth != 1 || s->x.item_bytes != 4 || s->x.strides[0] != 4 || table.column_stride != 0) {
    return false;
  }
  const uint64_t size = (uint64_t)s->x.sizes[0];
  for (int64_t i = 0; i < columns; i++) {
    const uint64_t index = (uint64_t)indexer_index_at(WEFT_INT64, indices.data, i);
    if (index >= size) return false;
    memcpy(table.data + 4 * index, items.data + 4 * i, 4);
  }
  return true;
}

static void scatter_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  const owner *o = context;
  scattering *s = o->s;
  if (rows == 1 && replace_words(s, tile, columns)) return;
  const raw_plane items = tile[INDEXER_ITEMS];
  char *table = tile[INDEXER_TABLE].data;
  const int64_t bytes = s->x.item_bytes;
  int64_t offsets[INDEXER_TILE];
  indexer_locate(&s->x, tile, rows, columns, offsets);
  if (items.row_stride == columns * bytes) {
    columns *= rows;
    rows = 1;
  }
  for (int64_t row = 0; row < rows; row++) {
    const char *updates = items.data + row * items.row_stride;
    const int64_t *places = offsets + row * columns;
    if (bytes < LARGE_BYTES) s->update(table, updates, places, columns, bytes);
    for (int64_t i = 0; bytes >= LARGE_BYTES && i < columns; i++, updates += bytes) {
      char *to = table + places[i];
      if (to < o->begin || to >= o->end) continue;
      if (s->map) {
        s->map(&(map_args){1, bytes / 4, (float *)to, .in = {(float *)to, (const float *)updates}});
      } else {
        s->update(table, updates, places + i, 1, bytes);
      }
    }
  }
}

static void scatter_task(void *context, int64_t task, int thread) {
  (void)thread;
  scattering *s = context;
  const tensor *out = &s->x.call->outputs[0];
  const int64_t bytes = (int64_t)tensor_bytes(out);
  const char *table = out->data;
  owner o = {s, table, table + bytes};
  tensor part[INDEXER_OPERANDS];
  memcpy(part, s->x.operands, sizeof part);
  const int64_t size = s->axis < 0 ? bytes : part->shape[s->axis];
  const int64_t begin = cpu_task_start(size, s->tasks, task);
  const int64_t end = cpu_task_start(size, s->tasks, task + 1);
  if (s->axis < 0) o = (owner){s, table + begin, table + end};
  for (int i = 0; s->axis >= 0 && i < INDEXER_OPERANDS; i++) {
    part[i].shape[s->axis] = end - begin;
    part[i].data = (char *)part[i].data + begin * part[i].strides[s->axis] * item_size(&part[i]);
  }
  tiling tiles;
  indexer_tiling(&s->x, part, &tiles);
  tiling_visit(&tiles, 0, 1, scatter_tile, &o);
}

/* Items that differ on an axis which moves through the table never meet. */
static void divide(scattering *s) {
  const tensor *table = &s->x.operands[INDEXER_TABLE];
  const int64_t wanted =
      cpu_task_count(s->x.call, tensor_count(table), 4 + (double)s->x.item_bytes / 4);
  s->axis = -1;
  s->tasks = s->x.item_bytes >= LARGE_BYTES ? min_i64(wanted, s->x.call->max_threads) : 1;
  for (int axis = table->rank - 1; axis >= 0; axis--) {
    const int64_t size = table->shape[axis];
    const int64_t most = min_i64(size, size * table->strides[axis] / APART_BYTES);
    if (min_i64(most, wanted) < s->tasks) continue;
    s->axis = axis;
    s->tasks = min_i64(most, wanted);
  }
}

static weft_status run(step_call *call) {
  static const op_id combiners[] = {[SCATTER_ADD] = OP_ADD,
                                    [SCATTER_MUL] = OP_MUL,
                                    [SCATTER_MAX] = OP_MAX,
                                    [SCATTER_MIN] = OP_MIN};
  const tensor *out = &call->outputs[0];
  const scatter_mode mode = ((const scatter_options *)call->options)->reduction;
  const bool in_place = out->data == call->inputs[0].data;
  if (!in_place) cpu_copy(call, out, &call->inputs[0]);
  if (tensor_count(&call->inputs[2]) == 0) return WEFT_OK;
  scattering s;
  indexer_init(&s.x, call, out, &call->inputs[2]);
  /* The input may outlive a failed run, which must then leave it as it was. */
  if (in_place) TRY(indexer_check(&s.x));
  s.update = update_function_of(call->step->device, call->step->node);
  s.map = mode != SCATTER_REPLACE && out->type == WEFT_FLOAT32
              ? cpu_kernels_of(call->step->device)->map->operators[combiners[mode]]
              : NULL;
  divide(&s);
  team_run(call->threads, s.tasks, scatter_task, &s);
  return indexer_finish(&s.x);
}

static const step_kind scatter_kind = {.name = "scatter", .run = run, .updates_input = true};

bool cpu_lower_scatter(lowering *l, const node *n) {
  if (n->op != OP_SCATTER_ELEMENTS && n->op != OP_SCATTER_ND) return false;
  if (type_bits(n->outputs.items[0]->type) < 8 || !update_function_of(l->device, n)) return false;
  step *s = indexer_add_step(l, &scatter_kind, n, sizeof(index_guard));
  if (!s) return true;
  s->inputs[0] = view_strided(l->graph, n->inputs.items[0]);
  s->overwritable = 1;
  return true;
}
