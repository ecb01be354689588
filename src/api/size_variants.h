/* Variants of an ONNX model, for inputs whose sizes differ although they share a name.
 *
 * The main plan takes such sizes to be equal, which many fusions need. A variant is the model read
 * again with those names split, and compiled with the main plan's weight store. */
#ifndef WEFT_API_SIZE_VARIANTS_H
#define WEFT_API_SIZE_VARIANTS_H

#include "api/source_loan.h"
#include "runtime/execute/execution.h"
#include "weftnn/model.h"

/* The most plans of a model, with the main one. The last has every name split. */
enum { MAX_SIZE_PLANS = 8 };

/* A model's. Threads may share it. */
typedef struct size_variants size_variants;

/* Before `g` is compiled. Gives NULL if no two of its inputs' axes share a name that is a hint. */
weft_status size_variants_create(graph *g, const weft_model_options *options,
                                 size_variants **out_variants);

/* Whether that would give any. */
weft_status size_variants_are_possible(graph *g, bool *out_possible);

/* After size_variants_create and compiling, and before graph_trim: keeps what it can of `files`,
 * from which `g` was read. `loan` outlives `v`, or is NULL. */
weft_status size_variants_prepare(size_variants *v, const plan *main_plan,
                                  const source_files *files, source_loan *loan);

/* Before the main plan is destroyed. NULL is fine. */
void size_variants_destroy(size_variants *v);

/* How many numbers the two functions below need in `scratch`. */
int size_variants_scratch_count(const size_variants *v);

/* Whether plan number `index` can take the inputs of `e`. The main plan is number 0. */
bool size_variants_fits(const size_variants *v, int index, const execution *e, int64_t *scratch);

/* A plan that can take them, which is compiled if there is none yet. */
weft_status size_variants_find(size_variants *v, const execution *e, int64_t *scratch,
                               int *out_index, const plan **out_plan);

#endif
