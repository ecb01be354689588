/* A loop's body with the stages that feed it (passes/loops.h): compiling them, and running one
 * iteration. */
#ifndef WEFT_RUNTIME_CONTROL_LOOP_BODY_H
#define WEFT_RUNTIME_CONTROL_LOOP_BODY_H

#include "runtime/control/nested.h"

enum { STAGE_BEFORE, STAGE_AHEAD, STAGE_BODY, STAGE_COUNT };

typedef struct {
  plan *plans[STAGE_COUNT]; /* the first two may be NULL */
  dim row_size;
} compiled_body;

/* The most iterations that the stage `ahead` takes at once. */
enum { MOST_AHEAD = 64 };

/* Starts zeroed. */
typedef struct {
  execution *runs[STAGE_COUNT];
  int64_t iteration;
  int64_t numbers[MOST_AHEAD]; /* the iterations that `ahead` last ran for */
  int64_t count, most;         /* how many those are, and how many the next may be */
} body_state;

void loop_body_compile(loop_options *o, const plan_options *options, compiled_body *out_body);
void loop_body_release(compiled_body *compiled);

/* `call` is the loop's, whose step's `compiled` is a compiled_body. The first makes the executions
 * that are missing. The second comes before iteration 0, and the third after its carried inputs are
 * set. */
weft_status loop_body_create(const step_call *call, body_state *state);
weft_status loop_body_begin(const step_call *call, body_state *state);
weft_status loop_body_run(const step_call *call, body_state *state, int64_t iteration);
void loop_body_destroy(body_state *state);

#endif
