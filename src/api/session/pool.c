#include "api/session/pool.h"

#include "api/execution_handle.h"
#include "api/session/feeds.h"

struct pool_seat {
  atomic_bool taken;
  pool_seat *next;
  execution_pool *pool;
  weft_execution *handle; /* NULL until it is next needed */
  atomic_int rests;       /* how often pool_trim has come by since the last loan */
  size_t input_count;
  input_slot slots[];
};

void pool_close(execution_pool *pool) {
  for (pool_seat *seat = pool->seats, *next; seat; seat = next) {
    next = seat->next;
    if (seat->handle) seat->handle->seat = NULL;
    weft_execution_release(seat->handle);
    for (size_t i = 0; i < seat->input_count; i++) memory_free(seat->slots[i].filler);
    memory_free(seat);
  }
  weft_model_release(pool->model);
}

static pool_seat *add_seat(execution_pool *pool) {
  const size_t count = weft_model_input_count(pool->model);
  pool_seat *seat = memory_alloc_zeroed(1, sizeof *seat + count * sizeof *seat->slots);
  if (!seat) return NULL;
  seat->taken = true;
  seat->pool = pool;
  seat->input_count = count;
  seat->next = pool->seats;
  while (!atomic_compare_exchange_weak(&pool->seats, &seat->next, seat)) continue;
  return seat;
}

static bool lower_idle(execution_pool *pool) {
  int idle = atomic_load_explicit(&pool->idle, memory_order_relaxed);
  while (idle > 0 && !atomic_compare_exchange_weak(&pool->idle, &idle, idle - 1)) continue;
  return idle > 0;
}

/* A taker that has lowered the count is owed a seat, though others may get to a free one first. */
static pool_seat *take_seat(execution_pool *pool) {
  if (!lower_idle(pool)) return add_seat(pool);
  pool_seat *seat = pool->seats;
  while (atomic_load_explicit(&seat->taken, memory_order_relaxed) ||
         atomic_exchange(&seat->taken, true)) {
    seat = seat->next ? seat->next : pool->seats;
  }
  return seat;
}

static void free_seat(pool_seat *seat) {
  atomic_store_explicit(&seat->taken, false, memory_order_release);
  seat->pool->idle++;
}

static weft_status prepare(pool_seat *seat, const session_description *description,
                           const weft_feed *feeds, size_t feed_count) {
  const execution_pool *pool = seat->pool;
  if (!seat->handle) {
    TRY(weft_execution_create(pool->model, &seat->handle));
    seat->handle->seat = seat;
  }
  /* Now and not at the last loan's end, since a cancellation may come later than that. */
  execution_clear_settings(seat->handle->plans.current);
  return feeds_set(seat->handle, description, pool->places, feeds, feed_count, seat->slots);
}

weft_status pool_take(execution_pool *pool, const session_description *description,
                      const weft_feed *feeds, size_t feed_count, weft_execution **out_execution) {
  pool_seat *seat = take_seat(pool);
  TRY_ALLOC(seat);
  atomic_store_explicit(&seat->rests, 0, memory_order_relaxed);
  const weft_status status = prepare(seat, description, feeds, feed_count);
  if (status == WEFT_OK) {
    *out_execution = seat->handle;
  } else {
    free_seat(seat);
  }
  return status;
}

/* As take_seat does, but for this very one. */
static bool claim(pool_seat *seat) {
  if (!lower_idle(seat->pool)) return false;
  if (!atomic_exchange(&seat->taken, true)) return true;
  seat->pool->idle++;
  return false;
}

void pool_trim(execution_pool *pool) {
  /* By the last of these, even the most patient block has been cut. */
  enum { FIRST_REST = 1, LAST_REST = 12 };
  for (pool_seat *seat = pool->seats; seat; seat = seat->next) {
    if (seat->taken || seat->rests > LAST_REST || seat->rests++ < FIRST_REST || !claim(seat))
      continue;
    if (seat->handle) variant_choice_trim(&seat->handle->plans);
    free_seat(seat);
  }
}

bool pool_give_back(weft_execution *handle) {
  pool_seat *seat = handle->seat;
  if (!seat || !atomic_load_explicit(&seat->taken, memory_order_relaxed)) return false;
  if (handle->stop) weft_execution_set_stop(handle, NULL);
  handle->trace = NULL;
  /* What it took for a run that was too large would count against the limit for good. */
  if (handle->ran_out_of_memory) {
    handle->seat = NULL;
    seat->handle = NULL;
    weft_execution_release(handle);
  }
  free_seat(seat);
  return true;
}
