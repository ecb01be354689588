/* The content is the large pieces, the tape, and the tape's place. */
#include "api/cache/content.h"

#include <string.h>

#include "api/cache/graph_tape.h"
#include "base/integer.h"

/* A constant of up to this size is on the tape. Lowering reads scales, zero points and scalars, and
 * should find them together. */
enum { SMALL_CONSTANT_BYTES = 16 << 10 };

/* In place of the number of one of the model's files. */
enum { IN_ENTRY = -1 };

/* ---- Writing ---- */

typedef struct {
  size_t range[2]; /* its address and size in memory */
  uint64_t place;
} piece;

typedef struct {
  entry_content *content;
  disk_draft *draft;
  text tape;
  map pieces;
  arena memory;
  bool failed;
} writer;

/* Adds the bytes to the entry, unless it has them. */
static int64_t place_of(writer *w, const void *data, size_t size) {
  piece wanted = {{(uintptr_t)data, size}};
  piece *known = map_get(&w->pieces, wanted.range, sizeof wanted.range);
  if (known) return (int64_t)known->place;
  wanted.place = disk_draft_add(w->draft, data, size);
  known = arena_copy(&w->memory, &wanted, 1, sizeof wanted);
  w->failed |= !known || !map_put(&w->pieces, known->range, sizeof known->range, known);
  return (int64_t)wanted.place;
}

/* Writes which of the model's files `data` lies in, and where. False, with nothing written, if
 * none. */
static bool put_source(writer *w, const void *data, size_t size) {
  int index = 0;
  for (const source_file *file = w->content->files->model; file; file = file->next, index++) {
    const uintptr_t offset = (uintptr_t)data - (uintptr_t)file->data;
    if (offset >= file->size || size > file->size - offset) continue;
    tape_put(&w->tape, index);
    tape_put(&w->tape, (int64_t)offset);
    return true;
  }
  return false;
}

static void write_constant(void *context, const value *v) {
  writer *w = context;
  const size_t bytes = value_bytes(v);
  if (bytes <= SMALL_CONSTANT_BYTES) {
    tape_put_bytes(&w->tape, v->data, bytes);
  } else if (!put_source(w, v->data, bytes)) {
    tape_put(&w->tape, IN_ENTRY);
    tape_put(&w->tape, place_of(w, v->data, bytes));
  }
  for (const weight_finding *f = weight_log_findings(w->content->log, v); f; f = f->next) {
    tape_put(&w->tape, f->answer);
    tape_put(&w->tape, (int64_t)f->question);
  }
  tape_put(&w->tape, -1);
}

/* What is on the tape is aligned, and needs no copy. */
static bool moves_to_tape(const writer *w, size_t bytes) {
  return w->content->has_graph && bytes <= SMALL_CONSTANT_BYTES;
}

static void write_copies(writer *w) {
  for (const data_copy *c = graph_copies(w->content->graph); c; c = c->next) {
    if (moves_to_tape(w, c->of.bytes) || !put_source(w, c->of.data, c->of.bytes)) continue;
    tape_put(&w->tape, (int64_t)c->of.bytes);
    tape_put(&w->tape, place_of(w, c->storage->heap, c->of.bytes));
  }
  tape_put(&w->tape, IN_ENTRY);
}

static void write_weights(writer *w) {
  const weight_log *log = w->content->log;
  for (int i = 0; i < log->weights.count; i++) {
    const logged_weights *x = &log->weights.items[i];
    if (x->only_aligns && moves_to_tape(w, x->bytes)) continue;
    tape_put(&w->tape, (int64_t)x->bytes);
    tape_put(&w->tape, place_of(w, x->packed, x->bytes));
    tape_put(&w->tape, (int64_t)x->signature);
    tape_put(&w->tape, (int64_t)x->sample);
  }
  tape_put(&w->tape, -1);
}

static void write_head(writer *w, const source_file *last_given) {
  const entry_content *c = w->content;
  w->tape.length = 0;
  tape_put_bytes(&w->tape, &c->sources, sizeof c->sources);
  tape_put(&w->tape, c->has_graph);
  if (c->has_graph) sources_write_list(c->files, last_given, &w->tape);
}

bool content_write(entry_content *content, const source_file *last_given, const text *interface,
                   disk_draft *draft) {
  writer w = {content, draft};
  /* These come first, and in running order, as they lay in memory. */
  for (int i = content->log->weights.count - 1; i >= 0; i--) {
    place_of(&w, content->log->weights.items[i].packed, content->log->weights.items[i].bytes);
  }
  write_head(&w, last_given);
  if (content->has_graph && !graph_tape_write(content->graph, &w.tape, write_constant, &w)) {
    content->has_graph = false;
    write_head(&w, last_given);
  }
  write_copies(&w);
  write_weights(&w);
  if (content->has_graph) text_append(&w.tape, text_string(interface), interface->length);
  const uint64_t place = disk_draft_add(draft, w.tape.bytes, w.tape.length);
  disk_draft_add(draft, &place, sizeof place);
  const bool is_whole = !w.failed && !w.tape.exhausted && !interface->exhausted;
  text_free(&w.tape);
  map_free(&w.pieces);
  arena_free(&w.memory);
  return is_whole;
}

/* ---- Reading ---- */

typedef struct {
  entry_content *content;
  tape *tape;
  const char *pieces; /* they end where the tape starts */
  storage *home;      /* stands for the entry */
} reader;

weft_status content_check(const tape *t) {
  return t->failed ? error_set(WEFT_DATA_ERROR, "the model cache's entry is damaged") : WEFT_OK;
}

weft_status content_read_head(entry_content *content, const void *data, size_t size,
                              tape *out_tape) {
  uint64_t place = 0;
  tape *t = out_tape;
  *t = (tape){data, .failed = size < sizeof place};
  if (!t->failed) memcpy(&place, t->data + size - sizeof place, sizeof place);
  if (tape_require(t, !t->failed && place <= size - sizeof place && place % MEMORY_ALIGNMENT == 0))
    *t = (tape){t->data + place, size - sizeof place - (size_t)place};
  const void *sources = tape_get_bytes(t, sizeof content->sources);
  if (sources) memcpy(&content->sources, sources, sizeof content->sources);
  content->has_graph = tape_get(t) != 0;
  if (content->has_graph) TRY(sources_open_list(content->files, content->graph, t));
  return content_check(t);
}

/* An offset at which `size` bytes fit in `room`. */
static size_t read_offset(tape *t, size_t size, size_t room) {
  return tape_require(t, size <= room) ? (size_t)tape_get_in(t, 0, (int64_t)(room - size)) : 0;
}

static const char *read_piece(reader *r, size_t size) {
  const size_t place = read_offset(r->tape, size, (size_t)(r->tape->data - r->pieces));
  tape_require(r->tape, place % MEMORY_ALIGNMENT == 0);
  return r->pieces + place;
}

/* NULL for IN_ENTRY. */
static const source_file *read_source(reader *r) {
  int64_t index = tape_get_in(r->tape, IN_ENTRY, INT32_MAX);
  if (index == IN_ENTRY) return NULL;
  const source_file *file = r->content->files->model;
  for (; file && index > 0; index--) file = file->next;
  return tape_require(r->tape, file && file->data) ? file : NULL;
}

static void read_constant(void *context, value *v) {
  reader *r = context;
  tape *t = r->tape;
  const size_t bytes = value_bytes(v);
  const source_file *file = bytes > SMALL_CONSTANT_BYTES ? read_source(r) : NULL;
  v->storage = file ? file->storage : r->home;
  if (file) {
    v->data = file->data + read_offset(t, bytes, file->size);
  } else {
    v->data = bytes > SMALL_CONSTANT_BYTES ? read_piece(r, bytes) : tape_get_bytes(t, bytes);
  }
  for (int64_t answer; (answer = tape_get_in(t, -1, INT32_MAX)) >= 0;) {
    weight_log_note(r->content->log, v, (uint64_t)tape_get(t), (int)answer);
  }
}

static void read_copies(reader *r) {
  for (const source_file *file; (file = read_source(r));) {
    const size_t offset = read_offset(r->tape, 0, file->size);
    const size_t bytes = read_offset(r->tape, offset, file->size);
    const char *copy = read_piece(r, bytes);
    if (r->tape->failed) return;
    graph_adopt_copy(r->content->graph, file->storage, file->data + offset, bytes, copy);
  }
}

static weft_status read_weights(reader *r) {
  for (int64_t bytes; (bytes = tape_get_in(r->tape, -1, r->tape->data - r->pieces)) >= 0;) {
    logged_weights x = {.bytes = (size_t)bytes, .packed = read_piece(r, (size_t)bytes)};
    x.signature = (uint64_t)tape_get(r->tape);
    x.sample = (uint64_t)tape_get(r->tape);
    TRY_ALLOC(VECTOR_PUSH(&r->content->log->weights, x));
  }
  return WEFT_OK;
}

weft_status content_read_rest(entry_content *content, const void *data, tape *t) {
  graph *g = content->graph;
  reader r = {content, t, data, graph_rely_on(g, data)};
  if (content->has_graph) TRY(graph_tape_read(g, t, read_constant, &r));
  read_copies(&r);
  TRY(graph_take_status(g));
  TRY(read_weights(&r));
  content->log->is_replayed = true;
  return content_check(t);
}
