/* The times of a session's load, runs and steps, written as ONNX Runtime writes its profile. Any
 * thread may add to it, and no lock is held meanwhile. */
#ifndef WEFT_API_SESSION_TRACE_H
#define WEFT_API_SESSION_TRACE_H

#include "formats/source_files.h"
#include "runtime/execute/execution.h"

typedef struct trace trace;

weft_status trace_create(const char *prefix, trace **out_trace);

/* The last release writes a trace whose load succeeded, unless it was ended. It keeps the thread's
 * error message. NULL is fine for these four. */
void trace_retain(trace *t);
void trace_release(trace *t);

/* The two halves of the load. */
weft_status trace_end_reading(trace *t, const source_files *files);
void trace_end_compiling(trace *t);

/* After a run that began at `start`, by system_seconds, with profiling on. A trace that is full, or
 * that gets no memory, only counts the run. */
void trace_add_run(trace *t, const execution *e, double start);

bool trace_is_running(const trace *t);
uint64_t trace_start(const trace *t);
weft_status trace_end(trace *t, const char **out_path);

#endif
