#include "backends/cpu/product/streaming.h"

#include "backends/cpu/kernels/stream.h"
#include "backends/cpu/product/epilogue.h"

/* A smaller model's weights may stay in the last cache, from where streaming is slower. */
enum { LEAST_MODEL_BYTES = 32 << 20 };

/* More rows take longer to multiply than their weights take to fetch. */
enum { MOST_ROWS = 24 };

/* Each block of a shared product starts a stream anew, which this makes up for. */
enum { LEAST_BLOCK_BYTES = 512 << 10 };

bool streaming_suits(const step_call *call, int64_t rows, int64_t panel_bytes, product_work *work) {
  const epilogue *e = call->step->compiled;
  if (!processor_get()->fetches_many_pages || rows > MOST_ROWS || panel_bytes == 0 ||
      e->model_weights->bytes < LEAST_MODEL_BYTES) {
    return false;
  }
  work->fine_panels *= ceil_div(LEAST_BLOCK_BYTES, max_i64(work->fine_panels, 1) * panel_bytes);
  return true;
}

const char *streaming_start(const step_call *call, const void *weights, int64_t bytes) {
  /* A model's weights lie in running order, so one thread's stream goes on from step to step. */
  if (call->max_threads == 1) return (const char *)UINTPTR_MAX;
  const char *end = (const char *)weights + bytes;
  stream_start(weights, end);
  return end;
}
