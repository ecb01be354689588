// The data of the Web Platform Tests' cases, and how far a result is from it.
const UNUSUAL = {
  float16: "uint16",
  int4: "int8",
  uint4: "uint8",
  int64: "bigInt64",
  uint64: "bigUint64",
};

function arrayOf(dataType) {
  const name = UNUSUAL[dataType] ?? dataType;
  return globalThis[`${name[0].toUpperCase()}${name.slice(1)}Array`];
}

function halfValue(bits) {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const special = fraction ? NaN : Infinity;
  const finite = exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  return (bits & 0x8000 ? -1 : 1) * (exponent === 31 ? special : finite);
}

function halfBits(value) {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.min(Math.abs(value), 65536);
  const exponent = Math.max(Math.floor(Math.log2(size)), -14);
  // Adding and removing 2^52 rounds to even.
  const steps = size * 2 ** (10 - exponent) + 2 ** 52 - 2 ** 52;
  return sign | ((exponent + 14) * 1024 + steps);
}

/** An array with one item for each element. */
export function elements({ dataType, shape, data }) {
  const Type = arrayOf(dataType);
  let convert = dataType.endsWith("64") ? BigInt : Number;
  if (dataType === "float16") convert = (value) => halfBits(Number(value));
  if (Array.isArray(data)) return Type.from(data, convert);
  return new Type(shape.reduce((a, b) => a * b, 1)).fill(convert(data));
}

export function encode(tensor, items = elements(tensor)) {
  if (!tensor.dataType.endsWith("int4")) return items;
  const pairs = new Uint8Array(Math.ceil(items.length / 2));
  return pairs.map((_, i) => (items[2 * i] & 15) | (items[2 * i + 1] << 4));
}

export function decode(dataType, buffer) {
  const items = new (arrayOf(dataType))(buffer);
  if (!dataType.endsWith("int4")) return items;
  const low = (byte) => (dataType === "int4" ? (byte << 28) >> 28 : byte & 15);
  return [...items].flatMap((byte) => [low(byte), byte >> 4]);
}

const single = new Float32Array(1);
const singleBits = new Int32Array(single.buffer);

function ordinal(value) {
  single[0] = Math.abs(value);
  return value < 0 ? -singleBits[0] : singleBits[0];
}

/** `expected` is an item of `elements`, and `exact` the number that it was rounded from. */
export function distance(metric, dataType, found, expected, exact) {
  const half = dataType === "float16";
  if (found === expected || (half && ((found | expected) & 0x7fff) === 0)) return 0;
  if (metric === "ATOL") return Math.abs((half ? halfValue(found) : found) - Number(exact));
  if (dataType === "float32") return Math.abs(ordinal(found) - ordinal(expected));
  return Math.abs(Number(found - expected));
}
