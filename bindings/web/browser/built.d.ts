// The modules that bundle.mjs supplies.
declare module "built:files" {
  export const files: Record<"plain" | "relaxed" | "worker", URL>;
}
declare module "built:runtime";
declare module "built:tables";
