/* The switch that stops any number of loads and runs. */
#include "api/arguments.h"
#include "api/execution_handle.h"
#include "api/stop_handle.h"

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
  if (stop) stop->lever.state = on ? STOP_ON : STOP_OFF;
}

void weft_stop_set_timeout(weft_stop *stop, double seconds) {
  if (stop) stop_switch_set_timer(&stop->lever, seconds);
}

weft_status weft_stop_watch(weft_stop *stop) {
  if (!stop || stop_thread_add(&stop->lever)) return WEFT_OK;
  return error_set(WEFT_INVALID_STATE_ERROR, "the thread already watches %d stops, the most it can",
                   STOPS_OF_THREAD);
}

void weft_stop_unwatch(weft_stop *stop) {
  if (stop) stop_thread_remove(&stop->lever);
}

void weft_execution_set_stop(weft_execution *handle, weft_stop *stop) {
  if (!handle || handle->stop == stop) return;
  if (stop) stop->references++;
  execution_set_stop(handle->plans.current, stop ? &stop->lever : NULL);
  weft_stop_release(handle->stop);
  handle->stop = stop;
}
