/* A session's description in the model cache, which spares a load the file's own declarations. */
#include "api/cache/content.h"
#include "api/cache/ports.h"
#include "api/session/description.h"

#define TEXTS_OF(m)                                                         \
  {                                                                         \
    &(m)->producer_name, &(m)->domain, &(m)->description, &(m)->graph_name, \
        &(m)->graph_description                                             \
  }

void description_write(text *out, const session_description *description) {
  const session_description *d = description;
  const char *const *texts[] = TEXTS_OF(&d->metadata);
  tape_put(out, (int64_t)d->default_count);
  ports_write(out, d->inputs, d->input_count + d->default_count);
  ports_write(out, d->outputs, d->output_count);
  for (int i = 0; i < COUNT_OF(texts); i++) tape_put_string(out, *texts[i]);
  tape_put(out, d->metadata.version);
  tape_put(out, (int64_t)d->metadata.custom_count);
  for (size_t i = 0; i < d->metadata.custom_count; i++) {
    tape_put_string(out, d->metadata.custom[i].key);
    tape_put_string(out, d->metadata.custom[i].value);
  }
  tape_put(out, (int64_t)d->unread_count);
  for (size_t i = 0; i < d->unread_count; i++) tape_put_string(out, d->unread[i]);
}

weft_status description_read(tape *t, graph *g, session_description *out_description) {
  session_description *d = out_description;
  *d = (session_description){.input_count = (size_t)g->inputs.count,
                             .output_count = (size_t)g->outputs.count};
  const char **texts[] = TEXTS_OF(&d->metadata);
  d->default_count = (size_t)tape_get_count(t);
  d->inputs = ports_read(t, g, g->inputs.items, g->inputs.count, d->default_count);
  d->outputs = ports_read(t, g, g->outputs.items, g->outputs.count, 0);
  for (int i = 0; i < COUNT_OF(texts); i++) *texts[i] = tape_get_string(t);
  d->metadata.version = tape_get(t);
  d->metadata.custom_count = (size_t)tape_get_count(t);
  weft_setting *custom = ARENA_NEW(g->memory, weft_setting, d->metadata.custom_count);
  for (size_t i = 0; custom && i < d->metadata.custom_count; i++) {
    custom[i].key = tape_get_string(t);
    custom[i].value = tape_get_string(t);
  }
  d->metadata.custom = custom;
  d->unread_count = (size_t)tape_get_count(t);
  d->unread = ARENA_NEW(g->memory, const char *, d->unread_count);
  for (size_t i = 0; d->unread && i < d->unread_count; i++) d->unread[i] = tape_get_string(t);
  TRY(graph_take_status(g));
  return content_check(t);
}
