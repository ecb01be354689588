// MLOperand and MLGraphBuilder, whose operator methods are made from the engine's table.
"use strict";

const addon = require("./addon.cjs");
const { contexts } = require("./context.cjs");
const data = require("./data.cjs");
const idl = require("./idl.cjs");
const { graphs, liveTensor } = require("./resources.cjs");

/** @typedef {import("./resources.cjs").ContextState} ContextState */
/** @typedef {{context: ContextState, handle: addon.Handle, built: boolean}} BuilderState */

class MLOperand {
  constructor() {
    idl.illegalConstructor();
  }
  get dataType() {
    return operands.state(this).dataType;
  }
  get shape() {
    return operands.state(this).shape;
  }
}

/** @param {addon.Operand} operand */
function createOperand(operand) {
  Object.freeze(operand.shape);
  return operands.create(operand);
}

/** @type {idl.Converter<bigint>} */
const operandId = (value, what) => operands.state(value, what).id;

/** The state of a builder that can still build. @param {unknown} object */
function openBuilder(object) {
  const builder = builders.state(object);
  builder.context.check();
  if (builder.built) throw idl.invalidState("the builder has already built its graph");
  return builder;
}

class MLGraphBuilder {
  /** @param {unknown} context */
  constructor(context) {
    const state = contexts.state(context, "context");
    state.check();
    const handle = addon.createBuilder(state.handle);
    builders.create({ context: state, handle, built: false }, this);
  }

  /** @param {unknown} name @param {unknown} descriptor */
  input(name, descriptor) {
    const text = idl.text(name, "name");
    const { dataType, shape } = data.descriptor(descriptor);
    return createOperand(addon.input(openBuilder(this).handle, dataType, shape, text));
  }

  /** @param {unknown} first @param {unknown[]} rest */
  constant(first, ...rest) {
    const { context, handle } = openBuilder(this);
    if (rest.length === 0) {
      const tensor = liveTensor(context, first, "the tensor");
      return createOperand(addon.constantTensor(handle, tensor.handle));
    }
    if (!idl.isObject(first)) {
      const dataType = data.dataType(first, "dataType");
      return createOperand(addon.scalar(handle, dataType, idl.number(rest[0], "value")));
    }
    const { dataType, shape } = data.descriptor(first);
    const bytes = data.bytesOf(rest[0], dataType, "buffer");
    return createOperand(addon.constant(handle, dataType, shape, bytes));
  }

  /** @param {unknown} outputs */
  async build(outputs) {
    const named = idl.record(operandId)(outputs, "outputs");
    const builder = openBuilder(this);
    const { context } = builder;
    builder.built = true;
    try {
      const handle = await context.enqueue(() => addon.build(builder.handle, named));
      return graphs.create({ context, handle });
    } catch (error) {
      // Outputs that are refused leave the builder usable.
      builder.built = !(error instanceof TypeError);
      throw error;
    }
  }
}

/** By parameter kind. The engine checks the names of choices and data types.
 * @type {Record<string, idl.Converter<unknown>>} */
const CONVERTERS = {
  operand: operandId,
  operands: idl.sequence(operandId),
  bool: Boolean,
  int: idl.long,
  uint: idl.unsignedLong,
  real: idl.real,
  number: idl.number,
  choice: idl.text,
  dataType: idl.text,
  uints: data.shape,
  uintOrUints: (value, what) =>
    (idl.isIterable(value) ? data.shape : idl.unsignedLong)(value, what),
  reals: idl.sequence(idl.float),
  choices: idl.sequence(idl.text),
  text: idl.text,
};

/** @type {idl.Converter<number>} */
const wrapping = (value) => value >>> 0;

/** The parameters that the IDL declares without [EnforceRange].
 * @type {Record<string, idl.Converter<unknown>>} */
const UNENFORCED = { "cumulativeSum: axis": wrapping, "tile: repetitions": idl.sequence(wrapping) };

/** @param {addon.Operator} operator @param {number} index */
function defineOperator({ name, parameters, returnsList }, index) {
  const required = parameters.filter((parameter) => !parameter.optional).length;

  /** @this {unknown} @param {unknown[]} given */
  function method(...given) {
    if (given.length < required) {
      throw new TypeError(`${name} was given ${given.length} arguments, expected ${required}`);
    }
    const options = idl.dictionary(given[required], `${name}: options`);
    const values = parameters.map((parameter, position) => {
      const what = `${name}: ${parameter.name}`;
      const convert = UNENFORCED[what] ?? CONVERTERS[parameter.kind];
      if (!parameter.optional) return convert(given[position], what);
      return idl.optional(convert)(options[parameter.name], what);
    });
    const results = addon.apply(openBuilder(this).handle, index, values).map(createOperand);
    return returnsList ? results : results[0];
  }

  Object.defineProperties(method, { name: { value: name }, length: { value: required } });
  Object.assign(MLGraphBuilder.prototype, { [name]: method });
}

addon.operators().forEach(defineOperator);

/** @type {idl.Interface<addon.Operand>} */
const operands = new idl.Interface(MLOperand);
/** @type {idl.Interface<BuilderState>} */
const builders = new idl.Interface(MLGraphBuilder);

module.exports = { MLGraphBuilder, MLOperand };
