/* Weights in the form that kernels read, held once for a model.
 *
 * Steps ask for them while they are lowered. A request that equals an earlier one, from any step,
 * branch or variant of the model, gets the same memory and packs nothing. One from another
 * plan that turns out to pack to the same bytes gives its own up. */
#ifndef WEFT_BACKENDS_WEIGHT_STORE_H
#define WEFT_BACKENDS_WEIGHT_STORE_H

#include "backends/weight_log.h"
#include "base/thread_pool.h"

enum { WEIGHT_SOURCES = 3 };

/* The method of a plain copy that is asked for because the constant is not aligned. */
#define ALIGNING_METHOD "aligned"

/* Fills one part of `packed`, which is aligned and zeroed, in parallel with all other parts. */
typedef void pack_function(const void *context, int64_t part, void *packed);

typedef struct {
  size_t bytes;
  int64_t parts;
  pack_function *pack;
  const void *context;
  const void **out_packed; /* set before any step is prepared */
  /* The key, which must decide every packed byte. With no `method`, the weights are not shared, but
   * `sources` must still be whole: a constant that only others name may be freed before `pack`. */
  const char *method;
  const value *sources[WEIGHT_SOURCES]; /* the constants that `pack` reads; NULL for none */
  const tensor *region;                 /* optional: where in the first source, and in what order */
  int_list settings;                    /* anything else, such as the width of a panel */
} weight_request;

/* A model's. A zeroed one is empty and ready, and is empty again once its sets are released. */
typedef struct {
  map entries;     /* under brief_lock */
  weight_log *log; /* may be NULL */
} weight_store;

/* The weights of one plan. A zeroed one is empty and ready. */
typedef struct {
  VECTOR(struct wanted_weights) wanted;
  VECTOR(struct weight_block *) blocks; /* a reference to each */
  size_t bytes;                         /* of the largest block, once packed */
  /* Set before packing, to free each computed source that no run needs once it is packed. */
  bool frees_sources;
} weight_set;

/* Notes a request, or a failure in `g`. `features` names the kernels that will read the weights. */
void weight_set_add(weight_set *set, graph *g, const char *features, const weight_request *request);

/* Meets the requests. New weights lie in one block, in the reverse order of their requests, which
 * is running order, so that a step can prefetch the next one's. */
weft_status weight_set_pack(weight_set *set, weight_store *store, const team *threads);

/* Frees the weights that no other set uses. */
void weight_set_release(weight_set *set, weight_store *store);

#endif
