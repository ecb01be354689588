#include "api/session/providers.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "api/arguments.h"
#include "api/session/settings.h"
#include "weftnn/device.h"

#define SUFFIX "ExecutionProvider"

/* In order of preference. Clients pass on the list of those that are available, so that ends with
 * the CPU, and oneDNN runs only for one that names it. */
enum { LISTED_PROVIDERS = 3 };
static const struct {
  const char *name, *device;
} PROVIDERS[] = {{"CUDA" SUFFIX, "cuda"},
                 {"ROCM" SUFFIX, "hip"},
                 {"CPU" SUFFIX, "cpu"},
                 {"Dnnl" SUFFIX, "mkldnn"}};

const char *provider_of_device(const char *type) {
  for (int i = 0; i < COUNT_OF(PROVIDERS); i++) {
    if (!strcmp(PROVIDERS[i].device, type)) return PROVIDERS[i].name;
  }
  return type;
}

static weft_status find_device(const char *device_text) {
  weft_device_type type;
  int index;
  const weft_device_info *info;
  TRY(weft_device_parse(device_text, &type, &index));
  return weft_device_describe((int)type, index, &info);
}

const char *weft_provider_name(size_t index) {
  for (int i = 0; i < LISTED_PROVIDERS; i++) {
    if (find_device(PROVIDERS[i].device) == WEFT_OK && index-- == 0) return PROVIDERS[i].name;
  }
  return NULL;
}

/* weftnn's own names for devices, such as "opencl:1", stand for themselves. */
static const char *device_of(const char *name) {
  for (int i = 0; i < COUNT_OF(PROVIDERS); i++) {
    const char *full = PROVIDERS[i].name;
    const size_t stem = strlen(full) - strlen(SUFFIX);
    if (!strncasecmp(name, full, stem) && (!name[stem] || !strcasecmp(name + stem, SUFFIX))) {
      return PROVIDERS[i].device;
    }
  }
  return weft_device_parse(name, &(weft_device_type){0}, &(int){0}) == WEFT_OK ? name : NULL;
}

static weft_status read_option(const weft_setting *option, const char *device_text,
                               weft_provider *provider) {
  const char *given = option->value;
  if (!strcmp(option->key, "device_id")) {
    const size_t digits = strspn(given, "0123456789");
    if (digits == 0 || digits > 9 || given[digits]) {
      return error_set(WEFT_TYPE_ERROR, "device_id is '%s', expected 0, 1, 2, ...", given);
    }
    (void)snprintf(provider->device, sizeof provider->device, "%.*s:%s",
                   (int)strcspn(device_text, ":"), device_text, given);
  } else if (!strcmp(option->key, "use_tf32")) {
    provider->allow_tf32 = !strcmp(given, "1") || !strcasecmp(given, "true");
    if (!provider->allow_tf32 && strcmp(given, "0") != 0 && strcasecmp(given, "false") != 0) {
      return error_set(WEFT_TYPE_ERROR, "use_tf32 is '%s', expected 0 or 1", given);
    }
  }
  return WEFT_OK;
}

weft_status weft_provider_choose(const char *name, const weft_setting *options, size_t option_count,
                                 weft_provider *out_provider) {
  API_REQUIRE(name);
  API_REQUIRE(out_provider);
  *out_provider = (weft_provider){0};
  const char *device_text = device_of(name);
  if (!device_text) {
    return error_set(WEFT_NOT_FOUND_ERROR, "%s is not available: weftnn has no such provider",
                     name);
  }
  weft_provider provider = {0};
  (void)snprintf(provider.device, sizeof provider.device, "%s", device_text);
  TRY(settings_check_lists(options, option_count));
  for (size_t i = 0; i < option_count; i++) TRY(read_option(&options[i], device_text, &provider));
  if (error_context(find_device(provider.device), "%s is not available", name) != WEFT_OK) {
    return WEFT_NOT_FOUND_ERROR;
  }
  for (size_t i = 0; i < option_count; i++) TRY(settings_check(SETTING_OF_PROVIDER, &options[i]));
  *out_provider = provider;
  return WEFT_OK;
}
