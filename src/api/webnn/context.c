#include "api/webnn/context.h"

#include <stdio.h>

#include "api/devices.h"
#include "weftnn/device.h"

static weft_status choose_device(weft_context *context) {
  const weft_context_options *options = &context->options;
  const char *name = options->device;
  weft_device_type type = WEFT_DEVICE_CPU;
  int index = 0;
  const weft_device_info *info;
  if (name) {
    TRY(weft_device_parse(name, &type, &index));
  } else if (options->accelerated && !options->reference) {
    devices_choose(options->power_preference == WEFT_POWER_LOW_POWER, &type, &index);
  }
  TRY(weft_device_describe((int)type, index, &info));
  TRY(weft_device_type_name((int)type, false, &name));
  snprintf(context->device, sizeof context->device, type == WEFT_DEVICE_CPU ? "%s" : "%s:%d", name,
           index);
  context->options.device = context->device;
  return tensor_home_open(context->device, &context->home);
}

static weft_status read_options(weft_context *context, const weft_context_options *given) {
  static const weft_context_options defaults = WEFT_CONTEXT_OPTIONS_INIT;
  weft_context_options *options = &context->options;
  TRY(api_read_options(given ? given : &defaults, options, sizeof *options));
  if ((unsigned)options->power_preference > WEFT_POWER_LOW_POWER)
    return error_set(WEFT_TYPE_ERROR, "power_preference is %d, expected 0 to %d",
                     (int)options->power_preference, WEFT_POWER_LOW_POWER);
  if (options->threads < 0)
    return error_set(WEFT_TYPE_ERROR, "threads is %d, expected at least 0", options->threads);
  return choose_device(context);
}

weft_status weft_context_create(const weft_context_options *options, weft_context **out_context) {
  API_CLEAR(out_context);
  weft_context *context = memory_alloc_zeroed(1, sizeof *context);
  TRY_ALLOC(context);
  atomic_init(&context->references, 1);
  mutex_init(&context->timeline);
  mutex_init(&context->state);
  weft_status status = read_options(context, options);
  if (status == WEFT_OK) {
    *out_context = context;
  } else {
    weft_context_release(context);
  }
  return status;
}

void weft_context_retain(weft_context *context) {
  if (context) atomic_fetch_add(&context->references, 1);
}

void weft_context_release(weft_context *context) {
  if (!context || atomic_fetch_sub(&context->references, 1) != 1) return;
  tensor_home_close(&context->home);
  mutex_destroy(&context->timeline);
  mutex_destroy(&context->state);
  memory_free(context);
}

const weft_context_options *weft_context_describe(const weft_context *context) {
  return context ? &context->options : NULL;
}

/* The caller holds the context's state. */
static void mark_destroyed(resource *r) {
  if (r->destroyed) return;
  r->destroyed = true;
  *(r->previous ? &r->previous->next : &r->context->resources) = r->next;
  if (r->next) r->next->previous = r->previous;
  if (r->pins == 0) r->drop(r);
}

static void lose(weft_context *context, const char *reason) {
  mutex_lock(&context->state);
  if (!*context->lost) snprintf(context->lost, sizeof context->lost, "%s", reason);
  if (context->running) weft_execution_cancel(context->running);
  while (context->resources) mark_destroyed(context->resources);
  mutex_unlock(&context->state);
}

void weft_context_destroy(weft_context *context) {
  if (context) lose(context, "destroy() was called");
}

const char *weft_context_lost(weft_context *context) {
  if (!context) return "the context is NULL";
  if (tensor_home_is_lost(&context->home)) lose(context, "its device is lost");
  mutex_lock(&context->state);
  const char *reason = *context->lost ? context->lost : NULL;
  mutex_unlock(&context->state);
  return reason;
}

weft_status context_check(weft_context *context) {
  API_REQUIRE(context);
  const char *reason = weft_context_lost(context);
  return reason ? error_set(WEFT_INVALID_STATE_ERROR, "the context is lost: %s", reason) : WEFT_OK;
}

static void set_running(weft_context *context, weft_execution *e) {
  mutex_lock(&context->state);
  context->running = e;
  mutex_unlock(&context->state);
}

weft_status context_run(weft_context *context, weft_execution *e) {
  set_running(context, e);
  weft_status status = context_check(context);
  if (status == WEFT_OK) status = weft_execution_run(e);
  set_running(context, NULL);
  if (status == WEFT_OPERATION_ERROR) lose(context, weft_error_message());
  return status == WEFT_ABORT_ERROR ? context_check(context) : status;
}

weft_status resource_adopt(resource *r, weft_context *context, void (*drop)(resource *r)) {
  atomic_init(&r->references, 1);
  r->context = context;
  r->drop = drop;
  weft_context_retain(context);
  mutex_lock(&context->state);
  r->next = context->resources;
  if (r->next) r->next->previous = r;
  context->resources = r;
  mutex_unlock(&context->state);
  weft_status status = context_check(context);
  if (status != WEFT_OK) resource_release(r);
  return status;
}

void resource_retain(resource *r) {
  if (r) atomic_fetch_add(&r->references, 1);
}

void resource_release(resource *r) {
  if (!r || atomic_fetch_sub(&r->references, 1) != 1) return;
  resource_destroy(r);
  weft_context_release(r->context);
  memory_free(r);
}

void resource_destroy(resource *r) {
  if (!r) return;
  mutex_lock(&r->context->state);
  mark_destroyed(r);
  mutex_unlock(&r->context->state);
}

bool resource_pin(resource *r) {
  mutex_lock(&r->context->state);
  bool alive = !r->destroyed;
  if (alive) r->pins++;
  mutex_unlock(&r->context->state);
  return alive;
}

void resource_unpin(resource *r) {
  mutex_lock(&r->context->state);
  if (--r->pins == 0 && r->destroyed) r->drop(r);
  mutex_unlock(&r->context->state);
}
