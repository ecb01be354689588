/* What becomes of ONNX Runtime's configuration entries and provider options. */
#ifndef WEFT_API_SESSION_SETTINGS_H
#define WEFT_API_SESSION_SETTINGS_H

#include "weftnn/session.h"

typedef enum { SETTING_OF_SESSION, SETTING_OF_PROVIDER } setting_scope;

/* Fails if a key or a value is NULL. */
weft_status settings_check_lists(const weft_setting *settings, size_t count);

/* Refuses one that would change results, and that is not honoured. */
weft_status settings_check(setting_scope scope, const weft_setting *setting);

/* The entries that are honoured. Each text is NULL unless it is set. */
typedef struct {
  const char *data_folder; /* where the model's external data is */
  const char *data_name;   /* of the optimised model's */
  bool plain_sums;
  const char *cache; /* the model cache's folder */
} session_settings;

/* Makes both checks of a session's entries, and reads them. */
weft_status settings_read(const weft_session_options *options, session_settings *out_settings);

#endif
