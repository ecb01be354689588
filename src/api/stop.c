/* The switch that stops any number of runs. */
#include "api/arguments.h"
#include "api/execution_handle.h"

struct weft_stop {
  atomic_int references;
  atomic_bool on;
};

weft_status weft_stop_create(weft_stop **out_stop) {
  API_CLEAR(out_stop);
  TRY_ALLOC(*out_stop = memory_alloc_zeroed(1, sizeof **out_stop));
  (*out_stop)->references = 1;
  return WEFT_OK;
}

void weft_stop_release(weft_stop *stop) {
  if (stop && --stop->references == 0) memory_free(stop);
}

void weft_stop_set(weft_stop *stop, bool on) {
  if (stop) stop->on = on;
}

void weft_execution_set_stop(weft_execution *handle, weft_stop *stop) {
  if (!handle || handle->stop == stop) return;
  if (stop) stop->references++;
  execution_set_stop(handle->plans.current, stop ? &stop->on : NULL);
  weft_stop_release(handle->stop);
  handle->stop = stop;
}
