// Drives the system's Chromium, and starts `ergscope view`. The benchmark uses these too.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

/** Long enough for a loaded machine; nothing waits this long unless it has failed. */
export const PATIENCE_MS = 60_000;

export function onPath(program) {
  const folders = process.env.PATH.split(delimiter);
  return folders.map((folder) => join(folder, program)).find(existsSync);
}

export function launch() {
  const executablePath = process.env.CHROMIUM ?? onPath("chromium");
  if (!executablePath) throw new Error("install chromium, or set CHROMIUM to its path");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

export function serve(binary, args) {
  const server = spawn(binary, ["view", ...args], { stdio: ["ignore", "pipe", "pipe"] });
  let errors = "";
  server.stderr.on("data", (text) => (errors += text));
  const ended = new Promise((resolve) => server.on("close", resolve));
  const stop = () => {
    server.kill();
    return ended;
  };
  return new Promise((resolve, reject) => {
    createInterface(server.stdout).once("line", (url) => resolve({ url, pid: server.pid, stop }));
    server.on("error", reject);
    ended.then(() => reject(new Error(`ergscope view ended: ${errors}`)));
  });
}

/** Waits until `view` is drawn with all its data. A locator would notice up to 500 ms late. */
export function ready(page, view) {
  const watch = ([view, patience]) =>
    new Promise((resolve, reject) => {
      const check = () => document.body.dataset.ready === view && resolve();
      new MutationObserver(check).observe(document.body, { attributes: true });
      setTimeout(() => reject(new Error(`the ${view} was not drawn`)), patience);
      check();
    });
  return page.evaluate(watch, [view, PATIENCE_MS]);
}
