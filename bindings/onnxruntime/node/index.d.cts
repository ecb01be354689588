// onnxruntime-node's interface, as far as weftnn has it.

/** What holds the elements of each type. `float16` is a Float16Array where JavaScript has one. */
interface Elements {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int4: Uint8Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint4: Uint8Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  string: string[];
}

type Dims = readonly number[];
type Inferable = Exclude<Tensor.Type, "float16" | "bfloat16" | "int4" | "uint4" | "bool">;
type TypeOf<Data> = { [T in Inferable]: Data extends Elements[T] ? T : never }[Inferable];
type Listed<T> = T extends "string" ? readonly string[]
  : T extends "bool" ? readonly (boolean | number)[]
  : T extends "int64" | "uint64" ? readonly (bigint | number)[]
  : T extends "uint8" ? readonly number[] | Uint8ClampedArray
  : readonly number[];

export interface TypedTensor<T extends Tensor.Type> {
  readonly type: T;
  readonly data: Elements[T];
  readonly dims: Dims;
  /** The number of elements. */
  readonly size: number;
  readonly location: Tensor.DataLocation;
  /** A tensor that shares this one's data. */
  reshape(dims: Dims): TypedTensor<T>;
  getData(releaseData?: boolean): Promise<Elements[T]>;
  dispose(): void;
}

export interface Tensor extends TypedTensor<Tensor.Type> {}

export namespace Tensor {
  type DataTypeMap = Elements;
  type Type = keyof Elements;
  type DataType = Elements[Type];
  type DataLocation = "none" | "cpu" | "cpu-pinned";
}

export interface TensorConstructor {
  new <T extends Tensor.Type>(type: T, data: Elements[T] | Listed<T>, dims?: Dims): TypedTensor<T>;
  new <Data extends Tensor.DataType>(data: Data, dims?: Dims): TypedTensor<TypeOf<Data>>;
  new (data: readonly string[], dims?: Dims): TypedTensor<"string">;
  new (data: readonly boolean[], dims?: Dims): TypedTensor<"bool">;
  new (data: Uint8ClampedArray, dims?: Dims): TypedTensor<"uint8">;
  readonly prototype: Tensor;
  fromPinnedBuffer<T extends Tensor.Type>(type: T, data: Elements[T], dims?: Dims): TypedTensor<T>;
}

export const Tensor: TensorConstructor;

/** Outputs are typed as tensors. A sequence, a map or an absent optional needs a cast. */
export type OnnxValue = Tensor;

/** A Tensor of this package or of onnxruntime-common. */
export interface TensorLike {
  readonly type: string;
  readonly data: ArrayBufferView | readonly string[];
  readonly dims: Dims;
}

export interface InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  run(feeds: InferenceSession.FeedsType, options?: InferenceSession.RunOptions): Promise<InferenceSession.ReturnType>;
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  /** Does nothing: `enableProfiling` starts profiling. */
  startProfiling(): void;
  /** Writes a Chrome trace and gives its path, or "" without `enableProfiling`. */
  endProfiling(): string;
  /** Frees the model, after the runs that are pending. */
  release(): Promise<void>;
}

export namespace InferenceSession {
  type OnnxValueMapType = { readonly [name: string]: OnnxValue };
  type ReturnType = OnnxValueMapType;
  /** A sequence is an array of tensors, and an optional that has no value is null. */
  type FeedsType = {
    readonly [name: string]: TensorLike | readonly TensorLike[] | ReadonlyMap<unknown, unknown> | null;
  };
  /** Names of outputs. A tensor under a name receives that output. */
  type FetchesType = readonly string[] | { readonly [name: string]: TensorLike | null };

  interface TensorValueMetadata {
    readonly name: string;
    readonly isTensor: true;
    readonly type: Tensor.Type;
    /** A dynamic size is its name, or "". */
    readonly shape: readonly (number | string)[];
  }
  interface NonTensorValueMetadata {
    readonly name: string;
    readonly isTensor: false;
  }
  type ValueMetadata = TensorValueMetadata | NonTensorValueMetadata;

  type ExecutionProviderConfig =
    | string
    | { readonly name: string; readonly deviceId?: number; readonly [option: string]: unknown };

  interface SessionOptions {
    /** The first that this machine has is used. */
    executionProviders?: readonly ExecutionProviderConfig[];
    intraOpNumThreads?: number;
    freeDimensionOverrides?: { readonly [name: string]: number };
    /** `path` is the name that the model has for a file, and `data` its content or where it is. */
    externalData?: readonly (string | { path: string; data: string | Blob | Uint8Array | ArrayBufferLike })[];
    optimizedModelFilePath?: string;
    enableProfiling?: boolean;
    profileFilePrefix?: string;
    /** Configuration entries. One that would change results, and is not honoured, is refused. */
    extra?: Record<string, unknown>;
    /** Any place but the CPU is refused. */
    preferredOutputLocation?: string | { readonly [name: string]: string };
    /** Only in weftnn. Once it aborts, the load rejects with its reason. */
    signal?: AbortSignal;

    // These have no effect.
    graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
    executionMode?: "sequential" | "parallel";
    interOpNumThreads?: number;
    enableCpuMemArena?: boolean;
    enableMemPattern?: boolean;
    enableGraphCapture?: boolean;
    logId?: string;
    logSeverityLevel?: 0 | 1 | 2 | 3 | 4;
    logVerbosityLevel?: number;
  }

  interface RunOptions {
    /** Refuses the run, with an `AbortError`. */
    terminate?: boolean;
    extra?: Record<string, unknown>;
    /** Only in weftnn. Once it aborts, the run stops, and rejects with its reason. */
    signal?: AbortSignal;
    /** Only in weftnn. The milliseconds of computing after which the run stops, with a `TimeoutError`. */
    timeout?: number;

    // These have no effect.
    tag?: string;
    logSeverityLevel?: 0 | 1 | 2 | 3 | 4;
    logVerbosityLevel?: number;
  }
}

export interface InferenceSessionFactory {
  create(model: string | ArrayBufferLike | Uint8Array, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
}

export const InferenceSession: InferenceSessionFactory;

export interface Env {
  /** `weftnn` is there only on weftnn. */
  readonly versions: { readonly common: string; readonly node: string; readonly weftnn: string };
  logLevel?: "verbose" | "info" | "warning" | "error" | "fatal";
  debug?: boolean;
  trace?: boolean;
  readonly wasm: Record<string, unknown>;
  readonly webgl: Record<string, unknown>;
  readonly webgpu: Record<string, unknown>;
}

/** Its flags have no effect. */
export const env: Env;

/** The execution providers that this machine has, with "cpu" first. */
export function listSupportedBackends(): { name: string; bundled: boolean }[];

export {};
