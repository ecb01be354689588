// The part of Node-API that the addon uses, so that the same C runs in WebAssembly. A call's
// background work is done before the call returns, and its values and copies last only as long.
// (A general Node-API keeps its copy of each buffer, such as a model, until a garbage collection.)
"use strict";

/** In the order of napi_valuetype. */
const TYPES = "undefined null boolean number string symbol object function external bigint".split(
  " ",
);
const [OK, INVALID_ARGUMENT, PENDING_EXCEPTION] = [0, 1, 10];
const AUTO_LENGTH = 2 ** 32 - 1;
const DESCRIPTOR = { name: 0, method: 8, data: 28 }; // offsets in napi_property_descriptor

/** One of the engine's objects. */
class External {
  /** @param {number} data @param {() => void} release is called once, by whoever holds it */
  constructor(data, release) {
    this.data = data;
    this.release = release;
  }
}

/** @typedef {{_malloc(bytes: number): number, _free(address: number): void,
 *   _napi_register_wasm_v1(env: number, exports: number): number,
 *   wasmTable: WebAssembly.Table}} Runtime */
/** @typedef {(name: string, args: unknown[], filled?: Uint8Array) => any} Invoke */

/** Gives a function that calls the addon's by name. `filled` is an argument that it writes to.
 * @param {WebAssembly.Memory} memory
 * @param {(imports: Record<string, Function>) => Runtime} instantiate @returns {Invoke} */
function connectAddon(memory, instantiate) {
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  /** @type {Map<string, {method: number, data: number}>} */
  const functions = new Map();
  /** @type {Map<number, number>} */
  const wrapped = new Map();
  const fresh = (args = /** @type {unknown[]} */ ([]), data = 0) => ({
    args,
    data,
    /** A napi_value, a reference or a piece of work is an index here. @type {any[]} */
    values: [undefined],
    /** @type {{array: Uint8Array, address: number, isResult: boolean}[]} */
    copies: [],
    /** @type {(() => void) | undefined} */
    work: undefined,
    /** @type {{value?: unknown, error?: unknown} | undefined} */
    outcome: undefined,
  });
  let call = fresh();

  // Any thread may grow the memory, but only this one passes addresses.
  let view = new DataView(memory.buffer);
  const at = (/** @type {number} */ address) => {
    if (address + 8 > view.byteLength) view = new DataView(memory.buffer);
    return view;
  };
  /** @param {number} address */
  const word = (address) => at(address).getUint32(address, true);
  /** @param {number} address @param {number} value */
  const setWord = (address, value) => void (address && at(address).setUint32(address, value, true));
  /** @param {number} address @param {unknown} value */
  const setByte = (address, value) => at(address).setUint8(address, Number(value));
  /** @param {number} address @param {number} [length] */
  const bytes = (address, length) => new Uint8Array(memory.buffer, address, length);
  /** @param {number} out @param {unknown} value */
  const give = (out, value) => setWord(out, call.values.push(value) - 1);
  /** @param {number} index */
  const get = (index) => call.values[index];
  /** @param {number} index */
  const callback = (index) => runtime.wasmTable.get(index);

  /** @param {number} address */
  function text(address, length = AUTO_LENGTH) {
    const rest = bytes(address);
    return decoder.decode(rest.slice(0, length === AUTO_LENGTH ? rest.indexOf(0) : length));
  }

  /** @param {number} size */
  function allocate(size) {
    const address = size < 2 ** 31 ? runtime._malloc(size) >>> 0 : 0;
    if (address) return address;
    const message = `out of memory: WebAssembly has no room for ${size} more bytes`;
    throw new DOMException(message, "UnknownError");
  }

  /** Each lacks the first parameter, `env`. It gives a status, or nothing if all is well.
   * @type {Record<string, (...args: any[]) => number | void>} */
  const api = {
    napi_define_properties(_object, _count, descriptor) {
      const [name, method, data] = Object.values(DESCRIPTOR).map((k) => word(descriptor + k));
      functions.set(text(name), { method, data });
    },
    napi_get_cb_info(_info, count, outArgs, _outThis, outData) {
      for (let i = 0; i < word(count); i++) give(outArgs + 4 * i, call.args[i]);
      setWord(outData, call.data);
    },

    napi_typeof(value, out) {
      const found = get(value);
      const type = found === null ? "null" : found instanceof External ? "external" : typeof found;
      setWord(out, TYPES.indexOf(type));
    },
    napi_get_value_bool: (value, out) => setByte(out, Boolean(get(value))),
    napi_get_value_double: (value, out) => at(out).setFloat64(out, get(value), true),
    napi_get_value_int64: (value, out) => at(out).setBigInt64(out, BigInt(get(value)), true),
    napi_get_value_bigint_int64(value, out, outExact) {
      at(out).setBigInt64(out, get(value), true);
      setByte(outExact, BigInt.asIntN(64, get(value)) === get(value));
    },
    napi_get_value_string_utf8(value, buffer, _size, outLength) {
      const encoded = encoder.encode(get(value));
      if (buffer) bytes(buffer).set(encoded); // which is zeroed, and has room
      setWord(outLength, encoded.length);
    },
    napi_get_typedarray_info(value, _outType, outLength, outData) {
      const array = get(value);
      const address = allocate(array.length);
      call.copies.push({ array, address, isResult: false });
      bytes(address).set(array);
      setWord(outLength, array.length);
      setWord(outData, address);
    },
    napi_get_value_external: (value, out) => setWord(out, get(value).data),
    napi_get_array_length: (list, out) => setWord(out, get(list).length),
    napi_get_element: (list, index, out) => give(out, get(list)[index]),
    napi_get_named_property: (object, name, out) => give(out, get(object)[text(name)]),

    napi_get_undefined: (out) => give(out, undefined),
    napi_get_global: (out) => give(out, globalThis),
    napi_get_boolean: (flag, out) => give(out, Boolean(flag)),
    napi_create_double: (real, out) => give(out, real),
    napi_create_bigint_uint64: (integer, out) => give(out, BigInt.asUintN(64, integer)),
    napi_create_string_utf8: (address, length, out) => give(out, text(address, length)),
    napi_create_array: (out) => give(out, []),
    napi_create_object: (out) => give(out, {}),
    napi_create_arraybuffer(size, outData, out) {
      const array = new Uint8Array(size);
      const address = allocate(size);
      call.copies.push({ array, address, isResult: true });
      setWord(outData, address);
      give(out, array.buffer);
    },
    napi_create_external(data, finalize, hint, out) {
      give(out, new External(data, () => callback(finalize)(0, data, hint)));
    },
    napi_new_instance(type, count, args, out) {
      const given = Array.from({ length: count }, (_, i) => get(word(args + 4 * i)));
      give(out, Reflect.construct(get(type), given));
    },
    napi_set_element: (list, index, item) => void (get(list)[index] = get(item)),
    napi_set_named_property: (object, name, value) => void (get(object)[text(name)] = get(value)),

    napi_create_reference: (value, _count, out) => setWord(out, value),
    napi_get_reference_value: (reference, out) => setWord(out, reference),
    napi_delete_reference() {},
    napi_wrap: (object, data) => void wrapped.set(object, data),
    napi_unwrap: (object, out) =>
      wrapped.has(object) ? setWord(out, Number(wrapped.get(object))) : INVALID_ARGUMENT,
    napi_remove_wrap: (object) => void wrapped.delete(object),
    napi_adjust_external_memory() {},

    napi_create_async_work(_resource, _name, execute, complete, data, out) {
      give(out, () => {
        callback(execute)(0, data);
        callback(complete)(0, OK, data);
      });
    },
    napi_queue_async_work: (work) => void (call.work = get(work)),
    napi_cancel_async_work() {},
    napi_delete_async_work() {},
    napi_create_promise: (outDeferred) => give(outDeferred, undefined),
    napi_resolve_deferred: (_deferred, value) => void (call.outcome = { value: get(value) }),
    napi_reject_deferred: (_deferred, error) => void (call.outcome = { error: get(error) }),

    napi_create_type_error: (_code, message, out) => give(out, new TypeError(get(message))),
    napi_throw: (error) => void (call.outcome = { error: get(error) }),
    napi_throw_error: (_code, message) => void (call.outcome = { error: new Error(text(message)) }),
    napi_is_exception_pending: (out) => setByte(out, call.outcome !== undefined),
    napi_get_and_clear_last_exception: (out) => give(out, call.outcome?.error),
    napi_get_last_error_info: (out) => setWord(out, 0),
  };

  /** @param {string} name @param {Function} body */
  const imported = (name, body) => {
    // WebAssembly passes addresses from 2 GiB on as negative numbers.
    const unsigned = (/** @type {unknown} */ x) => (typeof x === "number" ? x >>> 0 : x);
    return (/** @type {number} */ _env, /** @type {unknown[]} */ ...args) => {
      const given = args.map((x, i) => (name === "napi_create_double" && !i ? x : unsigned(x)));
      try {
        return body(...given) ?? OK;
      } catch (error) {
        call.outcome ??= { error };
        return PENDING_EXCEPTION;
      }
    };
  };
  const runtime = instantiate(
    Object.fromEntries(Object.entries(api).map(([name, body]) => [name, imported(name, body)])),
  );
  runtime._napi_register_wasm_v1(0, 0);

  return (name, args, filled) => {
    const { method, data } = /** @type {{method: number, data: number}} */ (functions.get(name));
    call = fresh(args, data);
    const result = callback(method)(0, 0);
    call.work?.();
    const { outcome = { value: get(result) }, copies } = call;
    call = fresh();
    for (const { array, address, isResult } of copies) {
      if (isResult || array === filled) array.set(bytes(address, array.length));
      runtime._free(address);
    }
    if ("error" in outcome) throw outcome.error;
    return outcome.value;
  };
}

module.exports = { External, connectAddon };
