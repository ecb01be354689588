/* Running a plan: the binding of its symbols, its memory, and its steps' state. */
#ifndef WEFT_RUNTIME_EXECUTE_EXECUTION_H
#define WEFT_RUNTIME_EXECUTE_EXECUTION_H

#include "base/stop.h"
#include "runtime/compile/plan.h"
#include "runtime/execute/output_allocator.h"

typedef struct execution execution;

/* `parent` is NULL, or the execution one of whose steps runs this one. A child uses its parent's
 * threads, cancel flag and deadline and, if their graphs share a dim_table, its symbols' values. */
weft_status execution_create(const plan *p, execution *parent, execution **out_execution);
void execution_destroy(execution *e);

/* Checks a dense input against the graph's. Its data is read in place by each run. */
weft_status execution_set_input(execution *e, int index, const tensor *input);

/* A NULL `buffer` selects the execution's own memory. */
void execution_set_output(execution *e, int index, void *buffer, size_t capacity);

/* Has a root's runs compute only these outputs and the tied ones; with NULL, all. */
void execution_ask_for_outputs(execution *e, const size_t *indices, size_t count);
bool execution_skips_output(const execution *e, int index);

void execution_set_allocator(execution *e, output_allocator allocator);

/* For the running step, before it runs `child`, whose outputs are its own but have no known size
 * yet: has the child write them where the step's belong. */
void execution_hand_down_outputs(step_call *call, execution *child);

/* Whether only the plan's device uses an input or output, which can then stay in its memory. */
bool execution_input_can_stay(const execution *e, int index);
bool execution_output_can_stay(const execution *e, int index);

/* After setting such an input or output: has runs use `place` instead of the host's memory. */
void execution_place_input(execution *e, int index, device_address place);
void execution_place_output(execution *e, int index, device_address place);

/* The output's type and shape for the inputs set now, unless that depends on their values. */
weft_status execution_output_shape(execution *e, int index, const tensor **out_tensor);

/* Makes each run of a root give the output to the next as the input. See runtime/ties/tie.h. */
weft_status execution_tie(execution *e, int output, int input);
bool execution_input_is_tied(const execution *e, int index);

/* The input that an output is tied to, or -1. */
int execution_tied_input(const execution *e, int output);

/* These two copy the state of a tied input, in and out. */
weft_status execution_set_state(execution *e, int input, const tensor *source);
weft_status execution_state(const execution *e, int input, const tensor **out_tensor);
void execution_reset_state(execution *e);

/* For the running step, whose kind has a `nested_input`, before it runs `child`: ties the child to
 * the states that only this step uses. Those outputs of the step get no data. */
weft_status execution_hand_down_ties(const step_call *call, execution *child);

weft_status execution_run(execution *e);

/* NULL unless the last run succeeded and computed it, and nothing was set since. For a tied one,
 * see execution_state. */
const tensor *execution_output(const execution *e, int index);

/* For the running step, whose node is OP_DEFINES_DIMS: gives one of its symbols a value. */
void execution_define(execution *e, dim symbol, int64_t size);

/* For the running step, whose node is OP_DEFINES_DIMS: the heap block that holds one of its
 * outputs. The step may exchange it for one of its own before it sizes that output. */
void **execution_output_block(const step_call *call, int index);

/* Before the first run of a child that a loop runs. Its outputs are then not copied out of its
 * inputs and constants. It starts from the symbols of `earlier`, a sibling, unless that is NULL.
 * See also step_call's `in_loop`, which is set if it `repeats`. */
void execution_set_in_loop(execution *e, const execution *earlier, bool repeats);

/* Before each loop: the inputs from `first` up to `end` keep their content until the next call. The
 * range is always the same. */
void execution_begin_loop(execution *e, int first, int end);

void execution_cancel(execution *e);
void execution_set_timeout(execution *e, double seconds);

/* Runs stop while this switch is on. It outlives them, or is NULL. */
void execution_set_stop(execution *e, stop_switch *stop);

/* Forgets the outputs and their buffers and allocator, a cancellation, the timeout and profiling.
 */
void execution_clear_settings(execution *e);

/* Has a root's cancellation, stop and timeout apply to what the thread does between these two
 * calls, as they do to a run. The second is as stop_end, and a failure uses up a cancellation. */
void execution_begin_watch(execution *e);
weft_status execution_end_watch(execution *e, weft_status status);

/* Fails with WEFT_ABORT_ERROR if the run should stop. It is checked between steps anyway. */
weft_status execution_check_interrupt(execution *e);

/* Between runs, now and then: gives back the memory that those since the last call left unused
 * (memory_trim). If there were none, the outputs go too. Unless it `is_current`, another execution
 * may have taken over its inputs. */
void execution_trim(execution *e, bool is_current);

typedef struct {
  double binding_seconds; /* while profiling */
  size_t state_bytes_copied;
} run_profile;

run_profile execution_run_profile(const execution *e);
void execution_set_profiling(execution *e, bool enabled);
const plan *execution_plan(const execution *e);

#endif
