// Bundles the scripts around the module WASM, and writes every file that a gateway serves to OUT.
const { createHash } = require("node:crypto");
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { brotliCompressSync, gzipSync } = require("node:zlib");
const { buildSync } = require("esbuild");

const [wasmPath, out] = process.argv.slice(2);
const home = join(__dirname, "..");

/** Each constant becomes a global that worker/built.d.ts declares. */
function bundle(entry, constants = {}) {
  const define = Object.fromEntries(
    Object.entries(constants).map(([name, value]) => [name, JSON.stringify(value)]),
  );
  return buildSync({
    absWorkingDir: home,
    entryPoints: [entry],
    nodePaths: [process.env.NODE_PATH],
    alias: { tldts: "./worker/one-host.ts" },
    bundle: true,
    minify: true,
    legalComments: "none",
    target: "es2022",
    write: false,
    define,
  }).outputFiles[0].text;
}

function publish(name, content) {
  writeFileSync(join(out, name), content);
  writeFileSync(join(out, `${name}.br`), brotliCompressSync(content));
  writeFileSync(join(out, `${name}.gz`), gzipSync(content, { level: 9 }));
}

const digest = (content, encoding) => createHash("sha256").update(content).digest(encoding);
const wasm = readFileSync(wasmPath);
const MODULE_NAME = `client-${digest(wasm, "hex").slice(0, 16)}.wasm`;
const constants = {
  MODULE_NAME,
  MODULE_INTEGRITY: `sha256-${digest(wasm, "base64")}`,
  PAGE_SCRIPT: bundle("page/main.ts"),
  BOOT_PAGE: readFileSync(join(home, "boot.html"), "utf8").replace(
    "<script>",
    () => `<script>${bundle("page/boot.ts")}`,
  ),
};
const VERSION = digest(bundle("worker/main.ts", constants), "hex").slice(0, 16);

publish(MODULE_NAME, wasm);
publish("worker.js", bundle("worker/main.ts", { ...constants, VERSION }));
publish("boot.html", constants.BOOT_PAGE);
writeFileSync(join(out, "version"), VERSION);
