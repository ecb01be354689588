/* ONNX Runtime's execution providers, as weftnn's devices. */
#ifndef WEFT_API_SESSION_PROVIDERS_H
#define WEFT_API_SESSION_PROVIDERS_H

/* The provider's name for a type of device, or else `type` itself. */
const char *provider_of_device(const char *type);

#endif
