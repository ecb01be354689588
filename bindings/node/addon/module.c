/* The addon's exports. ../lib/addon.d.cts gives their signatures. */
#include "call.h"

/* The macro defines this without declaring it. */
NAPI_MODULE_EXPORT int32_t NODE_API_MODULE_GET_API_VERSION(void);

NAPI_MODULE_INIT() {
  const function *const lists[] = {builder_functions, call_functions, context_functions,
                                   handle_functions,  run_functions,  session_functions,
                                   table_functions};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    for (const function *f = lists[i]; f->name; f++) {
      napi_property_descriptor property = {f->name, .method = call_enter, .data = (void *)f};
      if (napi_define_properties(env, exports, 1, &property) != napi_ok) return NULL;
    }
  }
  return exports;
}
