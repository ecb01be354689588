/* A graph's life, its storage and its record of failure. */
#include <stdatomic.h>
#include <string.h>

#include "graph/nest.h"

static void init_graph(graph *g, struct graph_nest *nest) {
  *g = (graph){.name = "", .label = "", .dims = &nest->dims, .memory = &nest->memory, .nest = nest};
}

weft_status graph_create(graph **out_graph) {
  *out_graph = NULL;
  struct graph_nest *nest = memory_alloc_zeroed(1, sizeof *nest);
  TRY_ALLOC(nest);
  init_graph(&nest->root, nest);
  nest->value_count = 1; /* the placeholder has id 0 */
  *out_graph = &nest->root;
  return WEFT_OK;
}

graph *graph_create_nested(graph *parent) {
  if (graph_failed(parent)) return NULL;
  graph *g = ARENA_NEW(parent->memory, graph, 1);
  if (!graph_allocated(parent, g && VECTOR_PUSH(&parent->nest->nested, g))) return NULL;
  init_graph(g, parent->nest);
  g->fold = parent->fold;
  return g;
}

static void free_lists(graph *g) {
  VECTOR_FREE(&g->inputs);
  VECTOR_FREE(&g->outputs);
  VECTOR_FREE(&g->nodes);
  VECTOR_FREE(&g->checks);
  VECTOR_FREE(&g->metadata);
}

static void release_storage(storage *s) {
  if (!s->lent) {
    mapped_file_close(&s->file);
    memory_free(s->heap);
  }
  *s = (storage){0};
}

void graph_destroy(graph *g) {
  if (!g) return;
  struct graph_nest *nest = g->nest;
  for (int i = 0; i < nest->storages.count; i++) release_storage(nest->storages.items[i]);
  map_free(&nest->copies);
  for (int i = 0; i < nest->nested.count; i++) free_lists(nest->nested.items[i]);
  free_lists(g);
  VECTOR_FREE(&nest->storages);
  VECTOR_FREE(&nest->nested);
  map_free(&nest->known_checks);
  dim_table_free(&nest->dims);
  arena_free(&nest->memory);
  memory_free(nest);
}

int graph_value_count(const graph *g) {
  return g->nest->value_count;
}

bool graph_is_outermost(const graph *g) {
  return g == &g->nest->root;
}

void error_prefix_node(op_id op, const char *label) {
  const char *name = op < OP_COUNT ? op_get(op)->name : "node";
  if (*label) {
    error_prefix("%s '%s'", name, label);
  } else if (op < OP_COUNT) {
    error_prefix("%s", name);
  }
}

static void record(struct graph_nest *nest, weft_status status) {
  if (nest->inferring) error_prefix_node(nest->inferring->op, nest->inferring->label);
  nest->status = status;
  memcpy(nest->message, weft_error_message(), sizeof nest->message);
}

/* The dimensions and the arena note their own failures, which are collected here. */
bool graph_failed(const graph *g) {
  struct graph_nest *nest = g->nest;
  if (nest->status != WEFT_OK) return true;
  if (nest->dims.status != WEFT_OK) {
    record(nest, nest->dims.status);
  } else if (nest->memory.exhausted) {
    record(nest, WEFT_OUT_OF_MEMORY_ERROR);
  }
  return nest->status != WEFT_OK;
}

bool graph_try(graph *g, weft_status status) {
  if (status != WEFT_OK && !graph_failed(g)) record(g->nest, status);
  return status == WEFT_OK;
}

value *graph_fail(graph *g, weft_status status, const char *format, ...) {
  if (!graph_failed(g)) {
    va_list arguments;
    va_start(arguments, format);
    error_format_list(format, arguments);
    va_end(arguments);
    record(g->nest, status);
  }
  return &g->nest->placeholder;
}

weft_status graph_take_status(graph *g) {
  if (!graph_failed(g)) return WEFT_OK;
  struct graph_nest *nest = g->nest;
  weft_status status = nest->status;
  nest->status = nest->dims.status = WEFT_OK;
  nest->memory.exhausted = false;
  nest->placeholder = (value){0};
  return error_set(status, "%s", nest->message);
}

static const char *keep_text(graph *g, text *t) {
  const char *kept = arena_string(g->memory, text_string(t), t->length);
  graph_allocated(g, !t->exhausted);
  text_free(t);
  return kept ? kept : "?";
}

const char *graph_shape_text(graph *g, int rank, const dim *shape) {
  text t = {0};
  dim_format_shape(g->dims, rank, shape, &t);
  return keep_text(g, &t);
}

const char *graph_dim_text(graph *g, dim d) {
  text t = {0};
  dim_format(g->dims, d, &t);
  return keep_text(g, &t);
}

static storage *add_storage(graph *g) {
  if (graph_failed(g)) return NULL;
  static atomic_uint_fast64_t serials;
  storage *s = ARENA_NEW(g->memory, storage, 1);
  if (s) s->serial = ++serials;
  return graph_allocated(g, s && VECTOR_PUSH(&g->nest->storages, s)) ? s : NULL;
}

storage *graph_map_file(graph *g, const char *path) {
  storage *s = add_storage(g);
  return s && graph_try(g, mapped_file_open(path, &s->file)) ? s : NULL;
}

storage *graph_allocate(graph *g, size_t bytes) {
  storage *s = add_storage(g);
  if (!s) return NULL;
  s->heap = memory_alloc_zeroed(1, bytes);
  return graph_allocated(g, s->heap) ? s : NULL;
}

storage *graph_borrow(graph *g, const storage *lender) {
  storage *s = add_storage(g);
  /* A block that its own graph keeps may be kept in turn. The same serial marks the same bytes. */
  void *kept = lender->needed ? lender->heap : NULL;
  if (s) *s = (storage){lender->file, kept, kept != NULL, .lent = true, .serial = lender->serial};
  return s;
}

storage *graph_rely_on(graph *g, const void *block) {
  storage *s = add_storage(g);
  if (s) *s = (storage){.heap = (void *)block, .needed = true, .lent = true, .serial = s->serial};
  return s;
}

static bool add_copy(graph *g, data_copy copy) {
  copy.next = g->nest->last_copy;
  const data_copy *kept = arena_copy(g->memory, &copy, 1, sizeof copy);
  if (graph_failed(g)) return false;
  g->nest->last_copy = kept;
  return graph_allocated(g, map_put(&g->nest->copies, &kept->of, sizeof kept->of, copy.storage));
}

const data_copy *graph_copies(const graph *g) {
  return g->nest->last_copy;
}

void graph_adopt_copy(graph *g, const storage *home, const void *data, size_t bytes,
                      const void *copy) {
  add_copy(g, (data_copy){{data, bytes, (size_t)home->serial}, graph_rely_on(g, copy)});
}

storage *graph_copy_data(graph *g, const value *constant) {
  data_copy made = {{constant->data, type_bytes(constant->type, value_count(g, constant)),
                     constant->storage ? (size_t)constant->storage->serial : 0}};
  storage *copy = map_get(&g->nest->copies, &made.of, sizeof made.of);
  if (!copy && g->nest->lent_copies) copy = map_get(g->nest->lent_copies, &made.of, sizeof made.of);
  if (copy) return copy;
  made.storage = copy = graph_allocate(g, made.of.bytes);
  return add_copy(g, made) && graph_try(g, value_copy(constant, copy->heap)) ? copy : NULL;
}

void graph_share_copies(graph *g, const graph *lender) {
  g->nest->lent_copies = &lender->nest->copies;
}

void graph_trim(graph *g) {
  for (int i = 0; i < g->nest->storages.count; i++) {
    storage *s = g->nest->storages.items[i];
    if (s->file.data) mapped_file_evict(s->file.data, s->file.size);
    if (!s->needed) release_storage(s);
  }
}
