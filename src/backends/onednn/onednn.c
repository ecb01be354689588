#include "backends/onednn/onednn.h"

#include <stdio.h>

#include "backends/narrow_weights.h"
#include "backends/onednn/session.h"
#include "base/library.h"
#include "base/system.h"

dnnl_api dnnl;
void *dnnl_engine, *dnnl_attributes;

/* Both are NULL if oneDNN was not built on OpenMP. */
typedef struct {
  int (*get_threads)(void);
  void (*set_threads)(int);
} openmp_api;

static openmp_api openmp;
static char name[64]; /* empty until the library is ready */

weft_status dnnl_check(int result, const char *function) {
  if (result == 0) return WEFT_OK;
  weft_status status = result == DNNL_NO_MEMORY ? WEFT_OUT_OF_MEMORY_ERROR : WEFT_OPERATION_ERROR;
  return error_set(status, "oneDNN's %s failed with status %d", function, result);
}

weft_status dnnl_with_threads(weft_status (*function)(step_call *call), step_call *call) {
  if (!openmp.set_threads) return function(call);
  int hosts = openmp.get_threads();
  openmp.set_threads(call->max_threads);
  weft_status status = function(call);
  openmp.set_threads(hosts);
  return status;
}

static weft_status load(void) {
#define DNNL_SYMBOL(result, name, ...) {"dnnl_" #name, offsetof(dnnl_api, name)},
  static const library_symbol symbols[] = {DNNL_FUNCTIONS(DNNL_SYMBOL){NULL}};
  static const library_symbol openmp_symbols[] = {
      {"omp_get_max_threads", offsetof(openmp_api, get_threads)},
      {"omp_set_num_threads", offsetof(openmp_api, set_threads)},
      {NULL}};
  static const char *const names[] = {"libdnnl.so.3", NULL};
  static const char *const folders[] = {"lib", ".drivers/lib", NULL};
  void *library;
  TRY(library_open(&(library_search){"WEFT_ONEDNN_LIBRARY", names, folders}, &library));
  TRY(error_context(library_bind(library, symbols, &dnnl), "expected oneDNN 3"));
  if (library_bind(library, openmp_symbols, &openmp) != WEFT_OK) openmp = (openmp_api){0};
  TRY(DNNL(engine_create, &dnnl_engine, DNNL_CPU, 0));
  TRY(DNNL(primitive_attr_create, &dnnl_attributes));
  TRY(DNNL(primitive_attr_set_scratchpad_mode, dnnl_attributes, DNNL_USER_SCRATCH));
  const int *version = dnnl.version();
  (void)snprintf(name, sizeof name, "oneDNN %d.%d.%d", version[0], version[1], version[2]);
  return WEFT_OK;
}

static weft_status list(const backend *self, const weft_device_info **out_devices, int *out_count) {
  (void)self;
  static mutex lock = MUTEX_INIT;
  static const weft_device_info info = {name};
  mutex_lock(&lock);
  weft_status status = *name ? WEFT_OK : load();
  mutex_unlock(&lock);
  *out_devices = &info;
  *out_count = status == WEFT_OK;
  return status;
}

/* The primitives that are used here take channels-last float32, weights included. */
static const graph_target target = {
    .channels_last = true,
    .native_floats = TYPE_BIT(WEFT_FLOAT32),
    .keeps_weights = has_large_4_bit_weights,
};

static weft_status open_device(const backend *self, int index, const weft_model_options *options,
                               device **out_device) {
  (void)index;
  (void)options;
  static const device_ops ops = {dnnl_lower, .insists_on = dnnl_accepts, .target = &target};
  static device mkldnn = {&ops, "mkldnn"}, ideep = {&ops, "ideep"};
  *out_device = self == &ideep_backend ? &ideep : &mkldnn;
  return WEFT_OK;
}

const backend mkldnn_backend = {list, open_device}, ideep_backend = {list, open_device};
