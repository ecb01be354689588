#include "api/cache/sources.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/device.h"
#include "base/os/files.h"
#include "base/stop.h"
#include "build_stamp.h"
#include "formats/paths.h"

/* The longest tick of a kernel's clock for files, and of a file system that keeps whole seconds. */
#define TICK_SECONDS 0.02
#define COARSE_TICK_SECONDS 2.02

/* How a file is listed. The last two add up. */
enum { END_OF_LIST = 0, LISTED = 1, WAS_ABSENT = 2, BESIDE_MODEL = 4 };

#define EACH_FILE(file, files) \
  for (const source_file *file = (files)->model; file; file = file->next)

static weft_status put_machine(text *key) {
  device *cpu;
  TRY(cpu_device_open(&cpu));
  const processor *p = processor_get();
  text_format(key, "weftnn %s %s %s", WEFT_VERSION, BUILD_STAMP, cpu_kernels_of(cpu)->isa);
  text_append(key, (const char *)p, offsetof(processor, l1_bytes));
  tape_put(key, p->l1_bytes);
  tape_put(key, p->l2_bytes);
  return WEFT_OK;
}

/* The number of threads changes nothing that is stored. */
static void put_options(text *key, const weft_model_options *options) {
  tape_put(key, options->copy_weights);
  tape_put(key, options->plain_sums);
  tape_put(key, (int64_t)options->dim_count);
  for (size_t i = 0; i < options->dim_count; i++) {
    tape_put_string(key, options->dims[i].name);
    tape_put(key, options->dims[i].size);
  }
  tape_put(key, (int64_t)options->free_input_count);
  for (size_t i = 0; i < options->free_input_count; i++)
    tape_put_string(key, options->free_inputs[i]);
}

static weft_status put_given(text *key, const source_file *file) {
  const tensor *shaped = file->shaped;
  /* The text of strings follows the pointers to it. */
  const size_t pointers = shaped && shaped->type == WEFT_STRING ? tensor_bytes(shaped) : 0;
  digest sum = {0};
  TRY(digest_add_long(&sum, file->data + pointers, file->size - pointers, false));
  text_append(key, (const char *)&sum, sizeof sum);
  tape_put_string(key, file->supplied_as);
  tape_put(key, shaped ? shaped->rank : -1);
  for (int axis = 0; shaped && axis < shaped->rank; axis++) tape_put(key, shaped->shape[axis]);
  if (shaped) tape_put(key, shaped->type);
  return WEFT_OK;
}

weft_status sources_make_key(const source_files *files, const weft_model_options *options,
                             text *out_key) {
  const source_file *model = files->model;
  TRY(put_machine(out_key));
  put_options(out_key, options);
  tape_put_string(out_key, model->entry);
  tape_put_string(out_key, model->data_folder);
  tape_put(out_key, model->ignores_unknown_dims);
  /* These decide which constants have to be copied. */
  tape_put(out_key, files->earlier != NULL);
  tape_put(out_key, model->storage->lent);
  EACH_FILE(file, files) {
    if (!file->path) TRY(put_given(out_key, file));
  }
  return WEFT_OK;
}

void sources_write_list(const source_files *files, const source_file *last_given, text *out) {
  const char *model = files->model->data_folder ? NULL : files->model->path;
  const size_t folder = model ? (size_t)(path_file_name(model) - model) : 0;
  for (const source_file *file = last_given->next; file; file = file->next) {
    /* The next load may come to the same folder by another path. */
    const bool is_beside = model && strncmp(file->path, model, folder) == 0;
    tape_put(out, LISTED + (file->resolved ? 0 : WAS_ABSENT) + (is_beside ? BESIDE_MODEL : 0));
    tape_put_string(out, file->path + (is_beside ? folder : 0));
  }
  tape_put(out, END_OF_LIST);
}

weft_status sources_open_list(source_files *files, graph *g, tape *t) {
  const source_file *model = files->model, *opened;
  for (int64_t how; (how = tape_get(t)) != END_OF_LIST;) {
    const char *path = tape_get_string(t);
    if (!tape_require(t, model->path || (model->data_folder && !(how & BESIDE_MODEL)))) break;
    if (how & BESIDE_MODEL) TRY_ALLOC(path = path_beside(g->memory, model->path, path));
    bool exists = false;
    TRY(how & WAS_ABSENT ? source_files_find(files, g, path, &exists)
                         : source_files_open(files, g, path, &opened));
    tape_require(t, !exists);
  }
  return WEFT_OK;
}

/* Files that a network has lent are checked by the network, and may be copies of older ones. */
static bool has_stamp(const source_files *files, const source_file *file) {
  return file->resolved && !files->earlier;
}

bool sources_digest(const source_files *files, digest *out_sum) {
  *out_sum = (digest){0};
  EACH_FILE(file, files) {
    if (!file->resolved) continue;
    /* Writes through another process's mapping change the stamp only once after each flush. */
    if (has_stamp(files, file)) (void)os_flush_file(file->resolved, stop_requested);
    digest_add(out_sum, &file->size, sizeof file->size);
    if (digest_add_long(out_sum, file->data, file->size, file->storage->file.data) != WEFT_OK)
      return false;
    file_status now;
    if (has_stamp(files, file) &&
        !(file_status_of(file->resolved, &now) && file_stamps_equal(&now, &file->status))) {
      return false;
    }
  }
  return true;
}

bool sources_stamp(const source_files *files, text *out_stamps) {
  EACH_FILE(file, files) {
    if (!file->resolved) continue;
    if (!has_stamp(files, file) || !file->status.changed) return false;
    const file_stamp stamp = file_stamp_of(&file->status);
    text_append(out_stamps, (const char *)&stamp, sizeof stamp);
  }
  return true;
}

double sources_settling_time(const source_files *files, uint64_t opened_at) {
  double longest = 0;
  EACH_FILE(file, files) {
    if (!has_stamp(files, file)) continue;
    const int64_t changed = file->status.changed;
    const double tick = changed % 1000000000 ? TICK_SECONDS : COARSE_TICK_SECONDS;
    longest = fmax(longest, (double)(changed - (int64_t)opened_at) * 1e-9 + tick);
  }
  return longest;
}

bool sources_are_public(const source_files *files) {
  EACH_FILE(file, files) {
    if (!file->path || (file->resolved && !path_is_public(file->resolved))) return false;
  }
  return true;
}
