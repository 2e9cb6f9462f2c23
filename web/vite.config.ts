import { defineConfig } from "vite";

export default defineConfig({
  // Relative URLs let the page work under any path prefix.
  base: "./",
  // Nothing is inlined as a data: URL, so a policy of `default-src 'self'` is enough.
  build: { assetsInlineLimit: 0, emptyOutDir: true, modulePreload: { polyfill: false } },
  server: { proxy: { "/api": process.env.FLAMEKEEP_SERVER ?? "http://127.0.0.1:4040" } },
});
