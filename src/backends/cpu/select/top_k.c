/* topK. A line is the elements along its axis. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/workspaces.h"
#include "backends/cpu/reduce/combine.h"
#include "backends/cpu/select/ranking.h"
#include "graph/ops/selection.h"

/* Lines that lie across the lanes of vectors take up to k moves for an element. That pays where
 * they are short, or neighbours in memory. A tile has STRIP elements of each of STRIP lines. */
enum { STRIP = 64, MOST_PICKS_ACROSS = 16, MOST_MOVES_IN_SHORT_LINE = 320, LEAST_NEIGHBOURS = 4 };

typedef struct {
  void *reference_scratch; /* for reference_step_run */
  const step_call *call;
  axis_split shape;
  int64_t k;
  workspace_function *function;
  workspaces work;
  bool strips_are_outer; /* a strip's lines differ in the axes before the line's, not after */
  ranking all;           /* in a run: of the first line */
  int64_t line;          /* the one that threads share, each choosing from a part */
} top_k_state;

/* Where line number `line` starts in a tensor whose lines have `length` elements. */
static int64_t line_start(const top_k_state *s, int64_t line, int64_t length) {
  const int64_t inner = s->shape.inner;
  return inner == 1 ? line * length : line / inner * length * inner + line % inner;
}

static ranking ranking_of_line(const top_k_state *s, int64_t line) {
  ranking r = s->all;
  r.data += line_start(s, line, s->shape.count) * r.size;
  return r;
}

/* Writes the results of the line that `r` ranks, from element `to` of the outputs on. */
static inline void write_line(const top_k_state *s, const ranking *r, int64_t to,
                              const int32_t *places, int64_t place_stride) {
  const int64_t k = s->k, inner = s->shape.inner, size = r->size;
  const char *x = r->data;
  char *values = (char *)s->call->outputs[0].data + to * size;
  int64_t *indices = (int64_t *)s->call->outputs[1].data + to;
  for (int64_t i = 0; i < k; i++) {
    const int64_t place = indices[i * inner] = places[i * place_stride];
    if (size == 4) {
      memcpy(values + i * inner * 4, x + place * inner * 4, 4);
    } else if (size == 8) {
      memcpy(values + i * inner * 8, x + place * inner * 8, 8);
    } else {
      values[i * inner * size] = x[place * inner * size];
      values[i * inner * size + size - 1] = x[place * inner * size + size - 1];
    }
  }
}

static void write_entries(const top_k_state *s, const ranking *r, int64_t line,
                          const ranked *best) {
  write_line(s, r, line_start(s, line, s->k), &best->place, 2);
}

static void pick_from_strips(void *context, int64_t begin, int64_t end, void *workspace) {
  const top_k_state *s = context;
  const axis_split shape = s->shape;
  const int64_t across = s->strips_are_outer ? shape.outer : shape.inner;
  const int64_t strips = ceil_div(across, STRIP);
  const int64_t line_step = s->strips_are_outer ? shape.inner : 1;
  const int64_t in_step = s->strips_are_outer ? shape.count * shape.inner : 1;
  const int64_t out_step = s->strips_are_outer ? s->k * shape.inner : 1;
  int32_t *keys = workspace, *best = keys + STRIP * STRIP;
  /* The lanes beyond the last line are computed with too. */
  memset(keys, 0, (size_t)min_i64(shape.count, STRIP) * STRIP * sizeof *keys);
  for (int64_t strip = begin; strip < end; strip++) {
    const int64_t first = strip % strips * STRIP, width = min_i64(STRIP, across - first);
    const int64_t line = first * line_step + strip / strips * (s->strips_are_outer ? 1 : across);
    ranking r = ranking_of_line(s, line);
    const column_leaders leaders = {best, best + s->k * STRIP, s->k,
                                    round_up(width, r.kernels->lanes)};
    for (int64_t row = 0; row < shape.count; row += STRIP) {
      const int64_t rows = min_i64(STRIP, shape.count - row);
      ranking_read_keys(&r, row, rows, width, in_step, keys, leaders.width);
      r.kernels->rank->offer_rows(&leaders, keys, row, rows);
    }
    for (int64_t i = 0, to = line_start(s, line, s->k); i < width; i++, to += out_step) {
      if (i > 0) r.data += in_step * r.size;
      write_line(s, &r, to, leaders.places + i, leaders.width);
    }
  }
}

static void pick_from_lines(void *context, int64_t begin, int64_t end, void *workspace) {
  const top_k_state *s = context;
  for (int64_t line = begin; line < end; line++) {
    ranking r = ranking_of_line(s, line);
    if (s->work.tasks == 1) r.team = s->call;
    ranking_best(&r, 0, s->shape.count, s->k, INT32_MAX, workspace);
    write_entries(s, &r, line, workspace);
  }
}

/* Each part's best go to the start of the scratch. */
static void pick_from_parts(void *context, int64_t begin, int64_t end, void *workspace) {
  const top_k_state *s = context;
  const ranking r = ranking_of_line(s, s->line);
  for (int64_t part = begin; part < end; part++) {
    ranking_best(&r, cpu_task_start(s->shape.count, s->work.items, part),
                 cpu_task_start(s->shape.count, s->work.items, part + 1), s->k, INT32_MAX,
                 workspace);
    memcpy((ranked *)s->call->scratch + part * s->k, workspace, (size_t)s->k * sizeof(ranked));
  }
}

static weft_status bind(step_call *call) {
  const top_k_options *o = call->options;
  top_k_state *s = call->state;
  const axis_split shape = split_at(&call->inputs[0], (int)o->axis, (int)o->axis + 1);
  const int64_t k = o->k, lines = shape.outer * shape.inner;
  *s = (top_k_state){s->reference_scratch, call, shape, k, pick_from_lines};
  if (shape.count > RANKING_MOST_ITEMS) return WEFT_OK;
  const bool is_short = shape.count <= STRIP && shape.count * k <= MOST_MOVES_IN_SHORT_LINE;
  s->strips_are_outer = is_short && shape.outer > shape.inner && shape.inner < STRIP;
  const int64_t across = s->strips_are_outer ? shape.outer : shape.inner;
  if (type_bits(call->inputs[0].type) <= 32 && k <= MOST_PICKS_ACROSS &&
      across >= LEAST_NEIGHBOURS) {
    s->function = pick_from_strips;
    s->work = workspaces_reserve(call, lines / across * ceil_div(across, STRIP),
                                 (double)((shape.count + 8 * k) * min_i64(across, STRIP)),
                                 (size_t)(STRIP + 2 * k) * STRIP * sizeof(int32_t));
    return WEFT_OK;
  }
  /* A part is worth its own sort if it drops most of its elements. */
  const int64_t parts = min_i64(min_i64(call->max_threads, shape.count / (16 * k)),
                                cpu_task_count(call, shape.count, 0.5));
  if (parts > lines) {
    s->function = pick_from_parts;
    call->scratch_bytes = (uint64_t)(2 * parts * k) * sizeof(ranked);
    s->work = workspaces_reserve(call, parts, (double)shape.count, ranking_bytes(shape.count, k));
  } else {
    s->work = workspaces_reserve(call, lines, (double)(200 + shape.count + 30 * k),
                                 ranking_bytes(shape.count, k));
  }
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  top_k_state *s = call->state;
  if (s->shape.count > RANKING_MOST_ITEMS) return reference_step_run(call);
  s->all = ranking_of(call, &call->inputs[0], ((const top_k_options *)call->options)->largest);
  s->all.stride = s->shape.inner;
  if (s->function != pick_from_parts) {
    return workspaces_run(call, &s->work, s->function, s);
  }
  for (s->line = 0; s->line < s->shape.outer * s->shape.inner; s->line++) {
    TRY(workspaces_run(call, &s->work, pick_from_parts, s));
    const ranking r = ranking_of_line(s, s->line);
    ranked *entries = call->scratch;
    ranking_sort(&r, entries, entries + s->work.items * s->k, s->work.items * s->k);
    write_entries(s, &r, s->line, entries);
  }
  return WEFT_OK;
}

static const step_kind top_k_kind = {.name = "top k",
                                     .state_size = sizeof(top_k_state),
                                     .bind = bind,
                                     .run = run,
                                     .release_state = reference_step_release};

bool cpu_lower_top_k(lowering *l, const node *n) {
  if (n->op != OP_TOP_K || !ranking_takes(n->inputs.items[0]->type)) return false;
  lowering_add_dense_step(l, &top_k_kind, n, 0);
  return true;
}
