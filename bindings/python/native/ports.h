/* Passing Python's objects to an execution and back, in place where their memory allows. */
#ifndef WEFT_PYTHON_PORTS_H
#define WEFT_PYTHON_PORTS_H

#include "binding.h"

/* What one input or output borrows for the length of a run. It starts as zeros. */
typedef struct {
  Py_buffer view; /* `obj` is NULL if there is none */
  weft_array array;
  int64_t shape[WEFT_MAX_RANK];
  PyObject *kept;   /* or NULL: holds whatever had to be converted */
  bool takes_block; /* the engine may ask for memory during the run */
  void *block;      /* or NULL: what it got, from malloc, until an array takes it over */
  PyObject *target; /* or NULL: borrowed, the caller's place that an output is written to */
} port;

void release_ports(port *ports, size_t count);

/* The result points into `p`. */
bool read_input(port *p, const weft_value_info *info, PyObject *object, weft_value *out_value);

/* The outputs of one run. */
typedef struct {
  weft_execution *execution;
  PyObject *empty;  /* numpy.empty */
  PyObject *dtypes; /* a tuple, by output: None where NumPy has no dtype */
  bool packed;      /* whether tensors that are copied come back as from copy_packed */
  bool are_several; /* malloc reuses the pages of a sole output by itself */
  size_t new_bytes; /* of the arrays made so far */
  port *ports;      /* by output */
} run_outputs;

/* A weft_output_allocator whose context is a run_outputs. It needs no GIL. */
void *allocate_output(void *context, size_t index, size_t bytes);

/* Has the engine write an output straight into a new array or, if its shape is not known by now,
 * into memory from allocate_output.
 *
 * `target` is None, or (type, shape, buffer, is_required) to write there instead. One that is not
 * required is passed over unless it is known to fit. */
bool prepare_output(run_outputs *outputs, port *p, size_t index, const weft_value_info *info,
                    PyObject *target);

/* After the run: the output, or the target that holds it. */
PyObject *take_output(const run_outputs *outputs, port *p, size_t index,
                      const weft_value_info *info);

#endif
