// The package's install script: compiles the engine and the addon into build/weftnn.node.
"use strict";

const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const root = path.resolve(__dirname, "../..");

/** @param {string[]} args */
function cmake(...args) {
  const { error, status } = spawnSync("cmake", args, { stdio: "inherit" });
  if (status === 0) return;
  throw new Error(
    `weftnn could not be compiled (${error?.message ?? "see above"}). It needs Linux, a C ` +
      "compiler and CMake 3.21: on Debian and Ubuntu, the packages build-essential and cmake.",
  );
}

function install() {
  const build = path.join(root, "build");
  const scratch = path.join(root, "build-npm");
  const headers = path.join(require.resolve("node-api-headers"), "../include");
  const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL ?? String(os.availableParallelism());
  const without = ["-DWEFT_BUILD_COMMAND=OFF", "-DWEFT_BUILD_PYTHON=OFF"];
  try {
    cmake("-S", root, "-B", scratch, ...without, `-DNODE_API_DIR=${headers}`);
    cmake("--build", scratch, "--target", "node_addon", "--parallel", jobs);
    fs.mkdirSync(build, { recursive: true });
    fs.renameSync(path.join(scratch, "weftnn.node"), path.join(build, "weftnn.node"));
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
}

// For a git URL, npm also runs this in a clone, which it then packs without the addon.
try {
  if (!process.env._PACOTE_NO_PREPARE_) install();
} catch (error) {
  if (!fs.existsSync(path.join(root, "build-wasm/weftnn.wasm"))) throw error;
  console.warn(`${/** @type {Error} */ (error).message} It will run on WebAssembly instead.`);
}
