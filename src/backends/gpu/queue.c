/* A GPU's memory and queues.
 *
 * Launches wait in a batch until something needs their results. A batch that is the same as an
 * earlier one, argument for argument, is replayed from a recording with one call of the driver. So
 * a change of shapes or addresses never has to invalidate anything. */
#include <string.h>

#include "backends/gpu/gpu.h"
#include "base/integer.h"

enum {
  KEPT_BATCHES = 16,
  FEWEST_RECORDED_LAUNCHES = 4,
  MOST_FAILED_RECORDINGS = 3,
  MAX_STAGING_BYTES = 64 << 20,
  CHUNK_BYTES = 4 << 20, /* the device copies one while the host fills the next */
  PIECE_BYTES = 256 << 10,
};

typedef struct {
  VECTOR(gpu_launch) launches;
  VECTOR(gpu_buffer) buffers;
  VECTOR(int32_t) parameters;
  void *recording;
  int failed_recordings;
  uint64_t last_use;
} batch;

struct device_queue {
  gpu *gpu;
  void *stream;
  bool busy; /* the device may be at work */
  batch pending;
  batch kept[KEPT_BATCHES];
  uint64_t batch_count;
  char *staging; /* pinned */
  size_t staging_bytes, staging_used;
};

static gpu *gpu_of(const device *d) {
  return ((const gpu_device *)d)->gpu;
}

static weft_status allocate(device *d, size_t bytes, void **out_block) {
  gpu *g = gpu_of(d);
  TRY(gpu_enter(g));
  weft_status status = gpu_leave(g, g->driver->allocate(g, bytes, out_block));
  return error_context(status, "cannot take %zu bytes of memory on '%s'", bytes, g->name);
}

static void free_block(device *d, void *block) {
  gpu *g = gpu_of(d);
  if (g->driver->enter(g) != WEFT_OK) return;
  g->driver->free(g, block);
  g->driver->leave(g);
}

static weft_status create_queue(device *d, device_queue **out_queue) {
  gpu *g = gpu_of(d);
  device_queue *q = memory_alloc_zeroed(1, sizeof *q);
  TRY_ALLOC(q);
  q->gpu = g;
  weft_status status = gpu_enter(g);
  if (status == WEFT_OK) {
    status =
        gpu_leave(g, g->driver->create_stream ? g->driver->create_stream(g, &q->stream) : status);
  }
  if (status != WEFT_OK) memory_free(q);
  *out_queue = status == WEFT_OK ? q : NULL;
  return status;
}

static void free_batch(batch *b) {
  VECTOR_FREE(&b->launches);
  VECTOR_FREE(&b->buffers);
  VECTOR_FREE(&b->parameters);
}

static void destroy_queue(device_queue *q) {
  gpu *g = q->gpu;
  if (g->driver->enter(g) == WEFT_OK) {
    if (q->busy) (void)g->driver->finish(g, q->stream);
    for (int i = 0; i < KEPT_BATCHES; i++) {
      if (q->kept[i].recording) g->driver->free_recording(g, q->kept[i].recording);
    }
    if (q->staging) g->driver->free_pinned(g, q->staging);
    if (q->stream) g->driver->destroy_stream(g, q->stream);
    g->driver->leave(g);
  }
  for (int i = 0; i < KEPT_BATCHES; i++) free_batch(&q->kept[i]);
  free_batch(&q->pending);
  memory_free(q);
}

static void clear(batch *b) {
  b->launches.count = b->buffers.count = b->parameters.count = 0;
}

static bool append(batch *b, const gpu_launch *launches, int launch_count,
                   const gpu_buffer *buffers, const int32_t *parameters) {
  bool room = true;
  for (const gpu_launch *l = launches; l < launches + launch_count && room; l++) {
    room = VECTOR_PUSH(&b->launches, *l);
    for (int i = 0; i < l->buffer_count && room; i++) room = VECTOR_PUSH(&b->buffers, *buffers++);
    for (int i = 0; i < l->parameter_count && room; i++) {
      room = VECTOR_PUSH(&b->parameters, *parameters++);
    }
  }
  if (!room) clear(b);
  return room;
}

weft_status queue_launch(device_queue *queue, const gpu_launch *launch, const gpu_buffer *buffers,
                         const int32_t *parameters) {
  TRY_ALLOC(append(&queue->pending, launch, 1, buffers, parameters));
  return WEFT_OK;
}

static weft_status launch_all(device_queue *q, const batch *b) {
  int buffer = 0;
  int parameter = 0;
  for (int i = 0; i < b->launches.count; i++) {
    const gpu_launch *l = &b->launches.items[i];
    TRY(q->gpu->driver->launch(q->gpu, q->stream, l, &b->buffers.items[buffer],
                               l->parameter_count ? &b->parameters.items[parameter] : NULL));
    buffer += l->buffer_count;
    parameter += l->parameter_count;
  }
  return WEFT_OK;
}

#define SAME_ITEMS(a, b)     \
  ((a).count == (b).count && \
   ((a).count == 0 || memcmp((a).items, (b).items, (size_t)(a).count * sizeof *(a).items) == 0))

static bool same_batch(const batch *a, const batch *b) {
  return SAME_ITEMS(a->launches, b->launches) && SAME_ITEMS(a->buffers, b->buffers) &&
         SAME_ITEMS(a->parameters, b->parameters);
}

/* The kept batch that equals the pending one. If there is none, this replaces the stalest. */
static batch *recall(device_queue *q) {
  batch *stalest = q->kept;
  for (batch *b = q->kept; b < q->kept + KEPT_BATCHES; b++) {
    if (same_batch(b, &q->pending)) {
      b->last_use = ++q->batch_count;
      return b;
    }
    if (b->last_use < stalest->last_use) stalest = b;
  }
  if (stalest->recording) q->gpu->driver->free_recording(q->gpu, stalest->recording);
  stalest->recording = NULL;
  stalest->failed_recordings = 0;
  stalest->last_use = ++q->batch_count;
  clear(stalest);
  const batch *p = &q->pending;
  append(stalest, p->launches.items, p->launches.count, p->buffers.items, p->parameters.items);
  return NULL;
}

/* Nothing has run, whatever comes of it. */
static weft_status record(device_queue *q, batch *b) {
  gpu *g = q->gpu;
  TRY(g->driver->begin_recording(g, q->stream));
  weft_status launched = launch_all(q, b);
  weft_status ended = g->driver->end_recording(g, q->stream, &b->recording);
  if (launched == WEFT_OK) return ended;
  if (b->recording) g->driver->free_recording(g, b->recording);
  b->recording = NULL;
  return ended == WEFT_INVALID_STATE_ERROR ? ended : launched;
}

/* Another library in the process can spoil a recording, by waiting for the whole device for
 * instance. The launches are then made one by one, and a fault of their own shows again there. */
static weft_status start_pending(device_queue *q) {
  gpu *g = q->gpu;
  bool recordable = g->driver->replay && q->pending.launches.count >= FEWEST_RECORDED_LAUNCHES;
  batch *seen = recordable ? recall(q) : NULL;
  if (seen && !seen->recording && seen->failed_recordings < MOST_FAILED_RECORDINGS) {
    weft_status status = record(q, seen);
    if (status == WEFT_INVALID_STATE_ERROR) return status;
    seen->failed_recordings += status != WEFT_OK;
  }
  if (!seen || !seen->recording) return launch_all(q, &q->pending);
  return g->driver->replay(g, q->stream, seen->recording);
}

/* Enters the GPU and starts what is pending. After a failure it has left again. */
static weft_status begin_work(device_queue *q) {
  weft_status status = gpu_enter(q->gpu);
  if (status == WEFT_OK) {
    q->busy = true;
    status = start_pending(q);
    if (status != WEFT_OK) status = gpu_leave(q->gpu, status);
  }
  clear(&q->pending);
  return status;
}

static weft_status wait_for_device(device_queue *q) {
  q->staging_used = 0;
  return q->gpu->driver->finish(q->gpu, q->stream);
}

static weft_status finish(device_queue *q) {
  if (!q->busy && q->pending.launches.count == 0) return WEFT_OK;
  TRY(begin_work(q));
  q->busy = false;
  return gpu_leave(q->gpu, wait_for_device(q));
}

/* Makes `bytes` of staging memory free. It grows until a whole run's transfers fit. */
static weft_status reserve_staging(device_queue *q, size_t bytes) {
  gpu *g = q->gpu;
  size_t wanted = q->staging_used + bytes;
  if (wanted <= q->staging_bytes) return WEFT_OK;
  TRY(wait_for_device(q));
  if (q->staging_bytes == MAX_STAGING_BYTES) return WEFT_OK;
  if (q->staging) g->driver->free_pinned(g, q->staging);
  q->staging = NULL;
  q->staging_bytes = 0;
  size_t size = (size_t)min_i64((int64_t)wanted * 2, MAX_STAGING_BYTES);
  void *memory = NULL;
  TRY(g->driver->allocate_pinned(g, size, &memory));
  q->staging = memory;
  q->staging_bytes = size;
  return WEFT_OK;
}

typedef struct {
  char *to;
  const char *from;
  int64_t bytes;
} host_copy;

static void copy_piece(void *context, int64_t piece, int thread) {
  (void)thread;
  const host_copy *c = context;
  int64_t at = piece * PIECE_BYTES;
  memcpy(c->to + at, c->from + at, (size_t)min_i64(PIECE_BYTES, c->bytes - at));
}

/* One core copies more slowly than the bus does. */
static void copy_on_host(host_copy c, const team *threads) {
  if (threads && c.bytes >= CHUNK_BYTES / 4) {
    team_run(threads, ceil_div(c.bytes, PIECE_BYTES), copy_piece, &c);
  } else {
    memcpy(c.to, c.from, (size_t)c.bytes);
  }
}

static device_address advanced(device_address address, size_t bytes) {
  return (device_address){address.block, address.offset + bytes};
}

static weft_status write_staged(device_queue *q, device_address to, const char *from, size_t bytes,
                                const team *threads) {
  for (size_t done = 0; done < bytes; done += CHUNK_BYTES) {
    int64_t size = min_i64((int64_t)(bytes - done), CHUNK_BYTES);
    TRY(reserve_staging(q, (size_t)size));
    char *stage = q->staging + q->staging_used;
    q->staging_used += (size_t)size;
    copy_on_host((host_copy){stage, from + done, size}, threads);
    TRY(q->gpu->driver->write(q->gpu, q->stream, advanced(to, done), stage, (size_t)size));
  }
  return WEFT_OK;
}

static weft_status read_staged(device_queue *q, char *to, device_address from, size_t bytes,
                               const team *threads) {
  for (size_t done = 0; done < bytes; done += MAX_STAGING_BYTES) {
    int64_t size = min_i64((int64_t)(bytes - done), MAX_STAGING_BYTES);
    TRY(reserve_staging(q, (size_t)size));
    char *stage = q->staging + q->staging_used;
    TRY(q->gpu->driver->read(q->gpu, q->stream, stage, advanced(from, done), (size_t)size));
    TRY(wait_for_device(q));
    copy_on_host((host_copy){to + done, stage, size}, threads);
  }
  return WEFT_OK;
}

static weft_status upload(device_queue *q, device_address to, const void *from, size_t bytes,
                          const team *threads) {
  gpu *g = q->gpu;
  if (bytes == 0) return WEFT_OK;
  TRY(begin_work(q));
  return gpu_leave(g, g->driver->allocate_pinned ? write_staged(q, to, from, bytes, threads)
                                                 : g->driver->write(g, q->stream, to, from, bytes));
}

static weft_status download(device_queue *q, void *to, device_address from, size_t bytes,
                            const team *threads) {
  gpu *g = q->gpu;
  if (bytes == 0) return WEFT_OK;
  TRY(begin_work(q));
  weft_status status = g->driver->allocate_pinned ? read_staged(q, to, from, bytes, threads)
                                                  : g->driver->read(g, q->stream, to, from, bytes);
  q->busy = status != WEFT_OK;
  return gpu_leave(g, status);
}

static weft_status copy(device_queue *q, device_address to, device_address from, size_t bytes) {
  if (bytes == 0) return WEFT_OK;
  TRY(begin_work(q));
  return gpu_leave(q->gpu, q->gpu->driver->copy(q->gpu, q->stream, to, from, bytes));
}

static bool is_lost(const device *d) {
  return gpu_of(d)->lost;
}

const device_memory_ops gpu_memory_ops = {allocate, free_block, create_queue, destroy_queue, upload,
                                          download, copy,       finish,       is_lost};
