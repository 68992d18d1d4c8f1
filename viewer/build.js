// Bundles src/ into dist/, which the binary embeds. With --check, fails if dist/ is out of date.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { buildSync } from "esbuild";

const { outputFiles } = buildSync({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: [
    { in: "src/main.ts", out: "viewer" },
    { in: "src/style.css", out: "viewer" },
  ],
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2022",
  write: false,
});

mkdirSync(new URL("dist", import.meta.url), { recursive: true });
for (const { path, text } of outputFiles) {
  if (/<\/(script|style)|<!--/i.test(text)) {
    throw new Error(`${path} holds markup that would end its element in the page`);
  }
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} does not match its source; run \`npm run build\` in viewer/`);
    process.exitCode = 1;
  }
}
