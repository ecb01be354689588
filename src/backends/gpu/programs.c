/* Compiling kernels: each once in a process, and once for all if the disk cache has it. */
#include <string.h>

#include "backends/gpu/gpu.h"
#include "base/disk_cache.h"
#include "base/stop.h"

gpu_program *program_intern(gpu *g, const kernel_variant *variant) {
  size_t length = strlen(variant->code);
  mutex_lock(&g->program_lock);
  gpu_program *program = map_get(&g->programs, variant->code, length);
  if (!program && (program = memory_alloc_zeroed(1, sizeof *program + length + 1))) {
    memcpy(program->name, variant->name, sizeof program->name);
    memcpy(program->code, variant->code, length + 1);
    if (!map_put(&g->programs, program->code, length, program)) {
      memory_free(program);
      program = NULL;
    }
  }
  mutex_unlock(&g->program_lock);
  return program;
}

weft_status program_want(gpu *g, gpu_program *program) {
  if (program->function) return WEFT_OK;
  mutex_lock(&g->program_lock);
  bool listed = program->wanted || VECTOR_PUSH(&g->wanted, program);
  program->wanted = listed;
  mutex_unlock(&g->program_lock);
  return listed ? WEFT_OK : WEFT_OUT_OF_MEMORY_ERROR;
}

/* `key` ends with the source, which starts at `source_at`. */
static weft_status load_or_build(gpu *g, const text *key, size_t source_at, const char *name,
                                 void **out_function) {
  text binary = {0};
  weft_status status = WEFT_OK;
  if (!g->driver->load || !disk_cache_read(key, &binary) ||
      g->driver->load(g, &binary, name, out_function) != WEFT_OK) {
    text_free(&binary);
    status = g->driver->build(g, key->bytes + source_at, name, out_function, &binary);
    if (status == WEFT_OK) disk_cache_write(key, &binary);
  }
  text_free(&binary);
  return status;
}

static weft_status build_one(gpu *g, gpu_program *program) {
  if (program->function) return WEFT_OK;
  text key = {0};
  text_format(&key, "%s\n%s\n%s\n", g->driver->type, g->name, g->compiler);
  size_t source_at = key.length;
  dialect_write_program(g->target.dialect, program->code, &key);
  void *function = NULL;
  weft_status status = key.exhausted ? WEFT_OUT_OF_MEMORY_ERROR
                                     : load_or_build(g, &key, source_at, program->name, &function);
  text_free(&key);
  if (status == WEFT_OK) program->function = function;
  return error_context(status, "kernel %s", program->name);
}

/* A failure shows when the step that needs the program tries again. */
static void build_wanted(void *context, int64_t index, int thread) {
  (void)thread;
  gpu *g = context;
  if (!stop_requested()) (void)build_one(g, g->wanted.items[index]);
  g->wanted.items[index]->wanted = false;
}

weft_status program_build(gpu *g, gpu_program *program, const team *threads) {
  if (program->function) return WEFT_OK;
  mutex_lock(&g->program_lock);
  team_run(threads, g->wanted.count, build_wanted, g);
  VECTOR_FREE(&g->wanted);
  weft_status status = stop_check();
  if (status == WEFT_OK) status = build_one(g, program);
  mutex_unlock(&g->program_lock);
  return status;
}
