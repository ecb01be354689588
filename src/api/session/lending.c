/* Lending a session's executions, from the model that has the fed defaults as inputs. */
#include <stdint.h>

#include "api/arguments.h"
#include "api/execution_handle.h"
#include "api/session/handle.h"
#include "api/session/origin.h"
#include "base/stop.h"

static bool is_fed(const weft_feed *feeds, size_t feed_count, size_t input) {
  for (size_t i = 0; i < feed_count; i++) {
    if (feeds[i].input == input) return true;
  }
  return false;
}

static fed_variant *find_variant(const weft_session *session, const weft_feed *feeds,
                                 size_t feed_count) {
  const session_description *d = &session->description;
  for (fed_variant *variant = session->variants; variant; variant = variant->next) {
    bool fits = true;
    for (size_t i = 0; fits && i < feed_count; i++)
      fits = variant->places[feeds[i].input] != SIZE_MAX;
    for (size_t i = d->input_count; fits && i < d->input_count + d->default_count; i++) {
      fits = variant->places[i] == SIZE_MAX || is_fed(feeds, feed_count, i);
    }
    if (fits) return variant;
  }
  return NULL;
}

/* `names` has room for every input. */
static weft_status compile_variant(const weft_session *session, const weft_feed *feeds,
                                   size_t feed_count, const char **names, fed_variant *variant) {
  const session_description *d = &session->description;
  const size_t count = d->input_count + d->default_count;
  weft_model_options options = session->options;
  options.free_inputs = names;
  options.free_input_count = 0;
  for (size_t i = 0; i < count; i++) {
    variant->places[i] = SIZE_MAX;
    if (i >= d->input_count && !is_fed(feeds, feed_count, i)) continue;
    names[options.free_input_count++] = d->inputs[i].name;
    variant->places[i] = 0;
  }
  model_reading reading = {0};
  weft_status status = origin_read_again(session->origin, &options, &reading);
  if (status == WEFT_OK) status = reading_compile(&reading, &options, &variant->pool.model);
  reading_close(&reading);
  TRY(error_context(status, "cannot feed '%s', which the model was compiled without",
                    names[d->input_count]));
  for (size_t i = 0; i < count; i++) {
    if (variant->places[i] == SIZE_MAX) continue;
    TRY(weft_model_find_input(variant->pool.model, d->inputs[i].name, &variant->places[i]));
  }
  variant->pool.places = variant->places;
  return WEFT_OK;
}

static weft_status add_variant(weft_session *session, const weft_feed *feeds, size_t feed_count,
                               fed_variant **out_variant) {
  const size_t count = session->description.input_count + session->description.default_count;
  fed_variant *variant = memory_alloc_zeroed(1, sizeof *variant + count * sizeof(size_t));
  TRY_ALLOC(variant);
  const char **names = (const char **)memory_alloc_zeroed(count, sizeof *names);
  const weft_status status = names ? compile_variant(session, feeds, feed_count, names, variant)
                                   : WEFT_OUT_OF_MEMORY_ERROR;
  memory_free((void *)names);
  if (status == WEFT_OK) {
    variant->next = session->variants;
    session->variants = *out_variant = variant;
  } else {
    pool_close(&variant->pool);
    memory_free(variant);
  }
  return status;
}

static weft_status choose_variant(weft_session *session, const weft_feed *feeds, size_t feed_count,
                                  execution_pool **out_pool) {
  fed_variant *variant = find_variant(session, feeds, feed_count);
  weft_status status = WEFT_OK;
  if (!variant) {
    work_turn_take(&session->turn);
    variant = find_variant(session, feeds, feed_count);
    if (!variant) status = STOPPABLE_LOAD(add_variant(session, feeds, feed_count, &variant));
    work_turn_give(&session->turn);
  }
  if (variant) *out_pool = &variant->pool;
  return status;
}

weft_status weft_session_take(weft_session *session, const weft_feed *feeds, size_t feed_count,
                              const size_t *outputs, size_t output_count,
                              weft_execution **out_execution) {
  API_CLEAR(out_execution);
  API_REQUIRE(session);
  if (feed_count > 0) API_REQUIRE(feeds);
  const session_description *d = &session->description;
  for (size_t i = 0; outputs && i < output_count; i++) {
    TRY(api_check_index("output", outputs[i], d->output_count));
  }
  bool feeds_default = false;
  for (size_t i = 0; i < feed_count; i++) {
    TRY(api_check_index("input", feeds[i].input, d->input_count + d->default_count));
    feeds_default |= feeds[i].input >= d->input_count;
  }
  execution_pool *pool = &session->main;
  if (feeds_default) TRY(choose_variant(session, feeds, feed_count, &pool));
  TRY(pool_take(pool, d, feeds, feed_count, out_execution));
  execution_ask_for_outputs((*out_execution)->plans.current, outputs, output_count);
  if (session->trace && trace_is_running(session->trace)) {
    (*out_execution)->trace = session->trace;
    weft_execution_set_profiling(*out_execution, true);
  }
  weft_session_retain(session);
  return WEFT_OK;
}

static void trim_pools(weft_session *session) {
  pool_trim(&session->main);
  for (fed_variant *v = session->variants; v; v = v->next) pool_trim(&v->pool);
}

void weft_session_give_back(weft_session *session, weft_execution *handle) {
  if (!session || !handle) return;
  /* The runs of the executions that are in use are the clock for those that are not. */
  const bool trims = handle->seat && handle->runs % RUNS_PER_TRIM == 0 && handle->runs > 0;
  if (!pool_give_back(handle)) return;
  if (trims) trim_pools(session);
  weft_session_release(session);
}
