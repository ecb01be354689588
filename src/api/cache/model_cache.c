#include "api/cache/model_cache.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "api/cache/content.h"
#include "base/os/files.h"
#include "base/os/os.h"
#include "base/stop.h"
#include "formats/files/read.h"
#include "weftnn/device.h"

#define DEFAULT_LIMIT (UINT64_C(16) << 30)

/* A model that has just been written is waited for if that takes no longer than a stop may. */
#define LONGEST_WAIT_SECONDS 0.04
#define SPARE_SECONDS 0.001

typedef enum {
  CACHE_UNUSED,   /* the model is compiled as usual, and no entry is written */
  CACHE_WAITING,  /* the attempt was given up, so that the model's files can settle */
  CACHE_WRITING,  /* it is compiled, and then written */
  CACHE_WRITTEN,  /* by this process or by another meanwhile, or else it could not be */
  CACHE_CHECKING, /* an entry has been found */
  CACHE_REPLAYING /* and it belongs to the model */
} cache_state;

struct model_cache {
  /* These last from attempt to attempt. */
  const char *folder;
  uint64_t limit;
  bool may_replay, must_replay, has_waited, omits_graph;
  const void *given; /* content to replay in place of an entry */
  size_t given_size;

  cache_state state;
  uint64_t started_at; /* in nanoseconds since 1970, before any file was opened */
  double settling_time;
  text key, interface;
  disk_entry entry;
  entry_content content;
  const source_file *last_given;
  weight_log log;
  tape tape;
};

static void end_attempt(model_cache *c) {
  text_free(&c->key);
  text_free(&c->interface);
  mapped_file_close(&c->entry.file);
  weight_log_free(&c->log);
}

/* ---- Replaying ---- */

static weft_status not_usable(void) {
  return error_set(WEFT_DATA_ERROR, "the model cache has no entry for the model");
}

/* Whether the entry is whole, was made from these files, and shows them to nobody new. */
static bool belongs(model_cache *c) {
  const source_files *files = c->content.files;
  /* A folder above the model can become private without changing a stamp. */
  if (c->entry.found.mode & (MODE_GROUP_READS | MODE_OTHERS_READ) && !sources_are_public(files))
    return false;
  text stamps = {0};
  digest sum;
  const bool has_stamps = sources_stamp(files, &stamps);
  bool holds = has_stamps && disk_entry_is_vouched_for(&c->entry, &stamps);
  if (!holds) {
    holds = sources_digest(files, &sum) && memcmp(&sum, &c->content.sources, sizeof sum) == 0 &&
            disk_entry_is_intact(&c->entry);
    if (holds && has_stamps && sources_settling_time(files, c->started_at) == 0)
      disk_entry_vouch(&c->entry, &stamps);
  }
  text_free(&stamps);
  return holds;
}

static weft_status replay(model_cache *c, const void *data, size_t size,
                          const weft_model_options *options) {
  c->state = CACHE_CHECKING;
  TRY(content_read_head(&c->content, data, size, &c->tape));
  if (!c->content.has_graph) TRY(source_read(c->content.graph, c->content.files, options));
  if (!c->given && !belongs(c)) return not_usable();
  c->state = CACHE_REPLAYING;
  return content_read_rest(&c->content, data, &c->tape);
}

/* ---- Writing ---- */

static weft_status decide_to_write(model_cache *c) {
  const source_files *files = c->content.files;
  c->settling_time = sources_settling_time(files, c->started_at);
  if (source_files_bytes(files) > c->limit) return WEFT_OK;
  if (c->settling_time == 0) {
    c->state = CACHE_WRITING;
  } else if (!c->has_waited && c->settling_time <= LONGEST_WAIT_SECONDS) {
    c->state = CACHE_WAITING;
    return not_usable();
  }
  return WEFT_OK;
}

static void write_entry(model_cache *c) {
  const source_files *files = c->content.files;
  disk_draft draft;
  /* Another user may have made the folder since the load began. */
  if (disk_cache_check_folder(c->folder) != WEFT_OK ||
      !disk_draft_open(&c->entry, sources_are_public(files), c->limit, &draft))
    return;
  c->content.has_graph = !c->omits_graph;
  if (!sources_digest(files, &c->content.sources) ||
      !content_write(&c->content, c->last_given, &c->interface, &draft)) {
    disk_draft_discard(&draft);
    return;
  }
  c->state = CACHE_WRITTEN;
  text stamps = {0};
  if (disk_draft_commit(&draft, &c->key) && sources_stamp(files, &stamps))
    disk_entry_vouch(&c->entry, &stamps);
  text_free(&stamps);
  disk_cache_trim(c->folder, c->limit);
}

/* ---- The steps of an attempt ---- */

weft_status model_cache_read(model_cache *c, graph *g, source_files *files,
                             const weft_model_options *options) {
  if (!c) return source_read(g, files, options);
  end_attempt(c);
  c->state = CACHE_UNUSED;
  c->content = (entry_content){g, files, &c->log};
  c->last_given = files->last;
  if (c->given) return replay(c, c->given, c->given_size, options);
  TRY(sources_make_key(files, options, &c->key));
  if (disk_entry_open(c->folder, &c->key, &c->entry) && c->may_replay)
    return replay(c, c->entry.file.data, c->entry.size, options);
  mapped_file_close(&c->entry.file);
  if (c->must_replay) return not_usable();
  TRY(source_read(g, files, options));
  return decide_to_write(c);
}

tape *model_cache_stored_interface(model_cache *c) {
  return c && c->state == CACHE_REPLAYING && c->content.has_graph ? &c->tape : NULL;
}

text *model_cache_new_interface(model_cache *c) {
  return c && c->state == CACHE_WRITING ? &c->interface : NULL;
}

weft_status model_cache_begin_compiling(model_cache *c, plan_options *options) {
  if (!c || c->state == CACHE_UNUSED) return WEFT_OK;
  options->log = &c->log;
  options->is_optimized = model_cache_stored_interface(c) != NULL;
  TRY(graph_take_status(c->content.graph));
  return c->state == CACHE_REPLAYING ? content_check(&c->tape) : WEFT_OK;
}

weft_status model_cache_end_compiling(model_cache *c, mapped_file *out_entry) {
  if (c && c->state == CACHE_WRITING) write_entry(c);
  TRY(stop_check());
  if (!c || c->state != CACHE_REPLAYING) return WEFT_OK;
  tape_require(&c->tape, c->log.taken == c->log.weights.count);
  TRY(content_check(&c->tape));
  *out_entry = c->entry.file;
  c->entry.file = (mapped_file){0};
  return WEFT_OK;
}

/* ---- The attempts ---- */

static weft_status attempt(model_cache *c, const model_loader *loader, void **out_loaded) {
  c->state = CACHE_UNUSED;
  c->started_at = os_calendar_nanoseconds();
  const weft_status status = loader->attempt(loader->context, c, out_loaded);
  end_attempt(c);
  return status;
}

/* Exchanges a model that has just been written for its replay. Gives false if the entry belongs to
 * the model and still cannot be replayed. */
static bool exchange(model_cache *c, const model_loader *loader, void **loaded) {
  void *replayed;
  c->may_replay = c->must_replay = true;
  const weft_status status = attempt(c, loader, &replayed);
  c->may_replay = c->must_replay = false;
  if (status == WEFT_OK) {
    loader->release(*loaded);
    *loaded = replayed;
  }
  return status == WEFT_OK || status == WEFT_OUT_OF_MEMORY_ERROR || stop_requested() ||
         c->state != CACHE_REPLAYING;
}

static weft_status load(model_cache *c, const model_loader *loader, void **out_loaded) {
  weft_status status = attempt(c, loader, out_loaded);
  if (status != WEFT_OK && c->state >= CACHE_CHECKING && !stop_requested()) {
    c->may_replay = false;
    status = attempt(c, loader, out_loaded);
  }
  if (c->state == CACHE_WAITING) {
    os_sleep(c->settling_time + SPARE_SECONDS);
    c->has_waited = true;
    return load(c, loader, out_loaded);
  }
  if (status != WEFT_OK || c->state != CACHE_WRITTEN) return status;
  if (exchange(c, loader, out_loaded) || !c->content.has_graph) return WEFT_OK;
  /* The passes left a graph that its own shape rules refuse. Its weights can still be kept. */
  loader->release(*out_loaded);
  c->omits_graph = true;
  return load(c, loader, out_loaded);
}

static weft_status read_limit(uint64_t *out_limit) {
  static const char units[] = "KMGT";
  const char *given = getenv("WEFT_MODEL_CACHE_LIMIT");
  *out_limit = DEFAULT_LIMIT;
  if (!given || !*given) return WEFT_OK;
  char *end;
  const uint64_t count = strtoull(given, &end, 10);
  const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
  const int shift = unit ? 10 * (int)(unit - units + 1) : 0;
  *out_limit = count << shift;
  if (isdigit((unsigned char)*given) && (unit || !*end) && *out_limit >> shift == count)
    return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR,
                   "WEFT_MODEL_CACHE_LIMIT is '%s', expected a number of bytes such as 500M or 8G",
                   given);
}

/* Other devices keep their weights in forms and places of their own. */
static const char *folder_for(const weft_model_options *options, char named[PATH_MAX]) {
  const char *folder =
      options->cache ? options->cache : os_path_variable("WEFT_MODEL_CACHE", named);
  if (!folder || !*folder || options->reference) return NULL;
  weft_device_type type = WEFT_DEVICE_CPU;
  int index;
  if (options->device && weft_device_parse(options->device, &type, &index) != WEFT_OK) return NULL;
  return type == WEFT_DEVICE_CPU ? folder : NULL;
}

weft_status model_cache_load(const weft_model_options *options, const model_loader *loader,
                             void **out_loaded) {
  char named[PATH_MAX];
  model_cache c = {folder_for(options, named), .may_replay = true};
  if (!c.folder) return loader->attempt(loader->context, NULL, out_loaded);
  TRY(read_limit(&c.limit));
  TRY(disk_cache_check_folder(c.folder));
  return load(&c, loader, out_loaded);
}

weft_status model_cache_replay(const void *content, size_t size, const model_loader *loader,
                               void **out_loaded) {
  return attempt(&(model_cache){.given = content, .given_size = size}, loader, out_loaded);
}
